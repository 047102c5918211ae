# Two archives: what a checked process needs to write its log, and what only the command needs to read one.
LOG_READER_SOURCES := $(wildcard log/read/*.c log/render/*.c log/render/*/*.c)
LOG_WRITER_SOURCES := $(filter-out $(LOG_READER_SOURCES),$(wildcard log/*/*.c))
LOG_WRITER := $(BUILD)/liblogwriter.a
LOG_READER := $(BUILD)/liblogreader.a
SANITIZED_LOG_WRITER := $(BUILD)/sanitized/liblogwriter.a
SANITIZED_LOG_READER := $(BUILD)/sanitized/liblogreader.a

$(LOG_WRITER): $(call objects,$(LOG_WRITER_SOURCES))
$(LOG_READER): $(call objects,$(LOG_READER_SOURCES)) $(BUILD)/obj/log/read/json_parser.o
$(SANITIZED_LOG_WRITER): $(call sanitized,$(LOG_WRITER_SOURCES))
$(SANITIZED_LOG_READER): $(call sanitized,$(LOG_READER_SOURCES)) $(BUILD)/sanitized/log/read/json_parser.o
$(LOG_WRITER) $(LOG_READER) $(SANITIZED_LOG_WRITER) $(SANITIZED_LOG_READER):
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/sanitized/log/read/json_parser.o: PARSER_FLAGS = $(SANITIZE)
$(BUILD)/%/log/read/json_parser.o: log/read/json_parser.cc
	@mkdir -p $(@D)
	$(filter-out -std=%,$(COMPILE)) -std=c++17 -fno-exceptions -fno-rtti $(PARSER_FLAGS) -c $< -o $@

$(call objects,log/render/html/html.c) $(call sanitized,log/render/html/html.c): log/render/html/page.css
