# `make` builds the product into $(BUILD). Each part's rules are in mk/.
VERSION := 0.1.0
BUILD ?= build
CUDA_HOME ?= $(patsubst %/bin/nvcc,%,$(realpath $(shell command -v nvcc)))
NVCC ?= $(CUDA_HOME)/bin/nvcc

CFLAGS ?= -O2 -g
PROJECT_CPPFLAGS := -I. -D_GNU_SOURCE -DASYNCCHECK_VERSION='"$(VERSION)"'
# No contraction: the interpreter's results must not depend on the CPU that computes them.
PROJECT_CFLAGS := -std=c11 -Wall -Wextra -Werror -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections \
	-ffp-contract=off -fno-math-errno -pthread
CUDA_CPPFLAGS = -isystem $(CUDA_HOME)/include
COMPILE = $(CC) $(PROJECT_CPPFLAGS) $(CPPFLAGS) $(PROJECT_CFLAGS) $(CFLAGS) -MMD -MP
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all

# objects(SOURCES) and sanitized(SOURCES) name their object files.
objects = $(1:%.c=$(BUILD)/obj/%.o)
sanitized = $(1:%.c=$(BUILD)/sanitized/%.o)

.PHONY: all clean
.SECONDARY:
.DELETE_ON_ERROR:
all:

# Invariants are asserted in the tests' builds only: the product must not abort someone else's process.
$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(if $(filter tests/%,$<),,-DNDEBUG) -c $< -o $@

$(BUILD)/sanitized/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZE) -c $< -o $@

include mk/engine.mk mk/log.mk $(filter-out mk/engine.mk mk/log.mk,$(sort $(wildcard mk/*.mk)))
-include $(shell find $(BUILD)/obj $(BUILD)/sanitized -name '*.d' 2>/dev/null)

clean:
	rm -rf $(BUILD)
