# `make kernels`: the self-checking programs in kernels/, linked with the shared runtime so that the virtual device
# can run them. `make demo` shows the checker at work on them.
KERNEL_PROGRAMS := $(patsubst %.cu,$(BUILD)/%,$(wildcard kernels/*.cu))
HOPPER_PROGRAMS := $(addprefix $(BUILD)/kernels/,tma_transpose bulk_pipeline wgmma_gemm)
KERNEL_HEADERS := $(wildcard kernels/*.cuh)

# The GPU's architecture if it has cp.async, else the H100's.
gpu_arch = $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | awk -F. \
	'NR == 1 && $$1 + 0 >= 8 { print $$1 $$2 }')
KERNEL_ARCH ?= $(patsubst 90,90a,$(or $(gpu_arch),90))
$(HOPPER_PROGRAMS) $(HOPPER_PROGRAMS:=-static): override KERNEL_ARCH := 90a
$(BUILD)/kernels/tcgen05_gemm $(BUILD)/kernels/tcgen05_gemm-static: override KERNEL_ARCH := 100a

# The PTX stays uncompressed for the mutation test, which edits it in place.
COMPILE_CUDA = $(NVCC) -std=c++17 -O2 -lineinfo -I. --no-compress -Werror all-warnings \
	-gencode=arch=compute_$(KERNEL_ARCH),code=[sm_$(KERNEL_ARCH),compute_$(KERNEL_ARCH)]
CUDA_LIBRARIES = $(dir $(firstword $(wildcard $(addsuffix /libcudart.so,$(CUDA_HOME)/lib64 $(CUDA_HOME)/lib))))
SHARED_RUNTIME = -cudart shared -Xlinker -rpath,$(CUDA_LIBRARIES),--enable-new-dtags

$(BUILD)/kernels/%.o: kernels/%.cu $(KERNEL_HEADERS)
	@mkdir -p $(@D)
	$(COMPILE_CUDA) -c $< -o $@

$(KERNEL_PROGRAMS): %: %.o
	$(COMPILE_CUDA) $(SHARED_RUNTIME) $< -o $@

# As nvcc links by default.
$(KERNEL_PROGRAMS:=-static): %-static: %.o
	$(COMPILE_CUDA) $< -o $@

.PHONY: kernels demo
kernels: $(KERNEL_PROGRAMS)
test-programs: $(KERNEL_PROGRAMS) $(BUILD)/kernels/gemm-static
demo:
	@echo 'Building the checker and three programs...'
	+@$(PARALLEL_MAKE) --silent all $(addprefix $(BUILD)/kernels/,transpose pipeline gemm)
	@scripts/demo.sh $(BUILD)
