# The `asynccheck` command. Every library in it but the C library is linked statically.
COMMAND := $(BUILD)/asynccheck
COMMAND_ARCHIVES := $(BUILD)/libvirtualsetup.a $(LOG_READER) $(LOG_WRITER) $(ENGINE)

all: $(COMMAND)

$(COMMAND): $(call objects,$(wildcard tools/*.c)) $(COMMAND_ARCHIVES)
	$(CC) $(LDFLAGS) -Wl,--gc-sections $^ $(ENGINE_LIBS) -static-libgcc -o $@

$(call objects,tools/explain.c): $(wildcard kernels/examples/*.cu)

# The manual page and the shell completion are filled in from the command's own tables.
EXPAND := $(BUILD)/obj/tools/manual/expand
MANUAL := $(BUILD)/asynccheck.1 $(BUILD)/completion.bash

all: $(MANUAL)

$(EXPAND): $(call objects,tools/manual/expand.c tools/usage.c) $(COMMAND_ARCHIVES)
	$(CC) $(LDFLAGS) -Wl,--gc-sections $^ -o $@

$(MANUAL): $(BUILD)/%: packaging/%.in $(EXPAND)
	$(EXPAND) < $< > $@

.PHONY: bench-report
bench-report: $(COMMAND)
	python3 tools/bench/logs.py $(COMMAND)
