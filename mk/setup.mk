# `make setup` installs what the build and the tests need. What does not come from apt goes under $(LOCAL_TOOLS).
LOCAL_TOOLS := $(CURDIR)/.tools
export PATH := $(LOCAL_TOOLS)/python/bin:$(PATH)

ifeq ($(CUDA_HOME),)
CUDA_HOME := $(patsubst %/bin/nvcc,%,$(firstword $(wildcard /usr/local/cuda/bin/nvcc) $(LOCAL_TOOLS)/cuda/bin/nvcc))
export PATH := $(PATH):$(CUDA_HOME)/bin
endif

# The goals that follow `setup` wait for it, and then build on every core.
ifneq ($(filter setup,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif
PARALLEL_MAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

# `make setup demo` leaves out what only the tests and the benchmark need.
SETUP_FOR := $(if $(filter demo,$(MAKECMDGOALS)),$(if $(filter test bench fuzz wheel,$(MAKECMDGOALS)),test,build),test)

.PHONY: setup setup-lint
setup:
	@scripts/setup.sh $(SETUP_FOR) $(LOCAL_TOOLS) $(NVCC)
setup-lint:
	@scripts/setup.sh lint $(LOCAL_TOOLS)
