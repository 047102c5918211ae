# `make test`: the cmocka programs under ASan and UBSan, and the end-to-end tests, all run and counted by pytest.
# A part adds what its tests need with `test-programs: FILE`, and a test's libraries with `PROGRAM: TEST_LIBS += -lNAME`.
UNIT_SOURCES := $(wildcard tests/*/test_*.c)
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(BUILD)/%)
TEST_LIBS := -lcmocka
PYTEST_FLAGS ?= -n auto

# unit_support(FOLDER) names the sources that the tests of a folder share.
unit_support = $(filter-out $(UNIT_SOURCES),$(wildcard $(1)*.c))

$(foreach source,$(UNIT_SOURCES),$(eval \
	$(source:%.c=$(BUILD)/%): $(call sanitized,$(source) $(call unit_support,$(dir $(source))))))
$(UNIT_TESTS): $(SANITIZED_LOG_READER) $(SANITIZED_LOG_WRITER) $(SANITIZED_ENGINE)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $(LDFLAGS) $(filter %.o,$^) $(SANITIZED_LOG_READER) $(SANITIZED_LOG_WRITER) $(SANITIZED_ENGINE) \
		$(TEST_LIBS) $(ENGINE_LIBS) -o $@

.PHONY: test test-programs
test-programs: all $(UNIT_TESTS)
test:
	+$(PARALLEL_MAKE) test-programs
	TEST_BUILD=$(abspath $(BUILD)) NVCC=$(NVCC) python3 -m pytest $(PYTEST_FLAGS)
