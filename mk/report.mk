# What a checked process says, and what reads it back, as an archive.
REPORT_SOURCES := $(wildcard log/*/*.c)
REPORT := $(BUILD)/libreport.a
SANITIZED_REPORT := $(BUILD)/sanitized/libreport.a
REPORT_LIBS := -Wl,-Bstatic -lyajl_s -Wl,-Bdynamic

$(REPORT): $(call objects,$(REPORT_SOURCES))
$(SANITIZED_REPORT): $(call sanitized,$(REPORT_SOURCES))
$(REPORT) $(SANITIZED_REPORT):
	rm -f $@
	$(AR) rcs $@ $^

$(call objects,log/render/html.c) $(call sanitized,log/render/html.c): log/render/page.css
