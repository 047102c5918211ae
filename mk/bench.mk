# `make bench`: see docs/performance.md. BENCH_FLAGS=--help lists its parts and options.
BENCH_PROGRAMS := $(patsubst tools/%.cu,$(BUILD)/%,$(wildcard tools/bench/*.cu))

$(BUILD)/bench/cublas_gemm: BENCH_LIBS := -lcublas
$(BUILD)/bench/sizes: BENCH_LIBS := -lcuda
$(BENCH_PROGRAMS): $(BUILD)/%: tools/%.cu $(wildcard kernels/*.cuh)
	@mkdir -p $(@D)
	$(COMPILE_CUDA) $(SHARED_RUNTIME) $< $(BENCH_LIBS) -o $@

.PHONY: bench bench-programs
bench-programs: all kernels $(BENCH_PROGRAMS)
bench:
	+@$(PARALLEL_MAKE) --silent bench-programs
	@TEST_BUILD=$(abspath $(BUILD)) python3 -m tools.bench $(BENCH_FLAGS)
