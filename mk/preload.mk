# libasynccheck.so: one file that needs only the C library, and exports only its hooks.
PRELOAD_SOURCES := $(wildcard preload/*/*.c preload/*/*/*.c cupti/*.c)
PRELOAD := $(BUILD)/libasynccheck.so
PRELOAD_LINK = $(CC) -shared -Wl,-Bsymbolic,--gc-sections,--exclude-libs,ALL,--as-needed,-z,defs,-z,nodelete \
	-Wl,--build-id,--version-script=preload/hooks/exports.map $(LDFLAGS) $(filter %.o %.a,$^) $(ENGINE_LIBS) -ldl -o $@

$(foreach kind,obj sanitized threaded,$(foreach folder,preload cupti tests/preload,$(BUILD)/$(kind)/$(folder)/%.o)): \
	PROJECT_CPPFLAGS += $(CUDA_CPPFLAGS)

all: $(PRELOAD)
$(PRELOAD): $(call objects,$(PRELOAD_SOURCES)) $(LOG_WRITER) $(ENGINE) preload/hooks/exports.map
	$(PRELOAD_LINK)

# For the tests: the same library under ASan and UBSan, under ThreadSanitizer, and with the slow paths only.
PRELOAD_THREADED := $(patsubst %.c,$(BUILD)/threaded/%.o,$(PRELOAD_SOURCES) $(LOG_WRITER_SOURCES))
-include $(PRELOAD_THREADED:.o=.d)

test-programs: $(addsuffix /libasynccheck.so,$(BUILD)/sanitized $(BUILD)/threaded $(BUILD)/reference)
$(BUILD)/reference/libasynccheck.so: $(call objects,$(PRELOAD_SOURCES)) $(LOG_WRITER) $(REFERENCE_ENGINE)
	$(PRELOAD_LINK)
$(BUILD)/sanitized/libasynccheck.so: $(call sanitized,$(PRELOAD_SOURCES)) $(SANITIZED_LOG_WRITER) $(SANITIZED_ENGINE)
	$(PRELOAD_LINK) $(SANITIZE)
$(BUILD)/threaded/libasynccheck.so: $(PRELOAD_THREADED) $(ENGINE)
	$(PRELOAD_LINK) -fsanitize=thread
$(BUILD)/threaded/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -O1 -fsanitize=thread -Wno-tsan -c $< -o $@

$(addprefix $(BUILD)/tests/preload/test_,cache pools ranges driver_answers): $(call sanitized,$(PRELOAD_SOURCES))
$(BUILD)/tests/preload/test_recorder: $(call sanitized,cupti/recorder.c cupti/tasks.c preload/process/loader.c)

$(foreach kind,obj sanitized threaded,$(BUILD)/$(kind)/preload/hooks/cupy.o): preload/hooks/cupy_hook.py
