# libFuzzer targets. `make test` gives each a short seeded run, and `make fuzz` runs each for FUZZ_SECONDS.
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 600
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_ARCHIVE := $(BUILD)/fuzzed/libfuzzed.a

$(BUILD)/fuzzed/%.o: CC := $(FUZZ_CC)
$(BUILD)/fuzzed/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZE) -fsanitize=fuzzer-no-link -c $< -o $@

# The check of function types needs the C++ part of the sanitizer's runtime, which a C program does not link.
$(BUILD)/fuzzed/log/read/json_parser.o: PARSER_FLAGS = $(SANITIZE) -fsanitize=fuzzer-no-link -fno-sanitize=function

$(FUZZ_ARCHIVE): $(patsubst %,$(BUILD)/fuzzed/%.o,$(basename $(ENGINE_SOURCES) $(LOG_WRITER_SOURCES) $(LOG_READER_SOURCES) log/read/json_parser.cc))
	rm -f $@
	$(AR) qcs $@ $^

$(FUZZERS): $(BUILD)/%: $(BUILD)/fuzzed/%.o $(FUZZ_ARCHIVE)
	@mkdir -p $(@D)
	$(FUZZ_CC) $(SANITIZE) -fsanitize=fuzzer $(LDFLAGS) $^ $(ENGINE_LIBS) -o $@

.PHONY: fuzz
test-programs: $(FUZZERS)
fuzz: all $(FUZZERS)
	TEST_BUILD=$(abspath $(BUILD)) NVCC=$(NVCC) FUZZ_SECONDS=$(FUZZ_SECONDS) python3 -m pytest tests/fuzz

-include $(shell find $(BUILD)/fuzzed -name '*.d' 2>/dev/null)
