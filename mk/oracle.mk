# `make oracle`: generated kernels, judged by a reference checker. See docs/testing.md.
ORACLE_FIRST ?= 1
ORACLE_KERNELS ?= 10000
ORACLE := $(BUILD)/tests/oracle/oracle
ORACLE_PARTS := $(wildcard tests/oracle/generator/*.c tests/oracle/reference/*.c)
ORACLE_SOURCES := $(ORACLE_PARTS) $(filter-out tests/oracle/test_%,$(wildcard tests/oracle/*.c tests/oracle/command/*.c))

# The loops over vector clocks are vectorised.
$(BUILD)/obj/tests/oracle/reference/%.o: PROJECT_CFLAGS += -ftree-vectorize

$(ORACLE): $(call objects,$(ORACLE_SOURCES)) $(ENGINE)
$(ORACLE)-reference: $(call objects,$(ORACLE_SOURCES)) $(REFERENCE_ENGINE)
$(ORACLE) $(ORACLE)-reference:
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) $^ $(ENGINE_LIBS) -o $@

$(BUILD)/tests/oracle/test_oracle: $(call sanitized,$(ORACLE_PARTS))

.PHONY: oracle
test-programs: $(ORACLE) $(ORACLE)-reference
oracle: $(ORACLE)
	@$(ORACLE) $(if $(ORACLE_SHOW),--show $(ORACLE_SHOW),--first $(ORACLE_FIRST) --count $(ORACLE_KERNELS))
