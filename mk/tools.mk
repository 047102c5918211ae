# The `asynccheck` command. Every library in it but the C library is linked statically.
COMMAND := $(BUILD)/asynccheck
COMMAND_SOURCES := $(filter-out tools/manual/%,$(wildcard tools/*.c tools/*/*.c)) virtual/models.c

all: $(COMMAND)

$(COMMAND): $(call objects,$(COMMAND_SOURCES)) $(LOG_READER) $(LOG_WRITER) $(ENGINE)
	$(CC) $(LDFLAGS) -Wl,--gc-sections $^ $(ENGINE_LIBS) -static-libgcc -o $@

$(call objects,tools/explain/explain.c): $(wildcard kernels/examples/*.cu)

# The manual page and the shell completion are filled in from the command's own tables.
EXPAND := $(BUILD)/obj/tools/manual/expand
MANUAL := $(BUILD)/asynccheck.1 $(BUILD)/completion.bash

all: $(MANUAL)

$(EXPAND): $(call objects,tools/manual/expand.c tools/cli/usage.c virtual/models.c) $(LOG_WRITER) $(ENGINE)
	$(CC) $(LDFLAGS) -Wl,--gc-sections $^ -o $@

$(MANUAL): $(BUILD)/%: packaging/%.in $(EXPAND)
	$(EXPAND) < $< > $@

.PHONY: bench-report
bench-report: $(COMMAND)
	python3 tools/bench/logs.py $(COMMAND)
