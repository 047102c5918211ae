# The engine, as an archive for the library, the command, the virtual device and the tests.
ENGINE_SOURCES := $(wildcard base/*.c engine/*/*.c engine/*/*/*.c)
ENGINE := $(BUILD)/libengine.a
SANITIZED_ENGINE := $(BUILD)/sanitized/libengine.a
# It has the slow paths only.
REFERENCE_ENGINE := $(BUILD)/reference/libengine.a
ENGINE_LIBS := -Wl,-Bstatic -lzstd -llz4 -lxxhash -lstdc++ -Wl,-Bdynamic -lm -pthread

# The loops over a warp's lanes are vectorised.
$(BUILD)/obj/engine/%.o: PROJECT_CFLAGS += -ftree-vectorize

$(ENGINE): $(call objects,$(ENGINE_SOURCES))
$(SANITIZED_ENGINE): $(call sanitized,$(ENGINE_SOURCES))
$(REFERENCE_ENGINE): $(ENGINE_SOURCES:%.c=$(BUILD)/reference/%.o)
$(ENGINE) $(SANITIZED_ENGINE) $(REFERENCE_ENGINE):
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/reference/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -O1 -g0 -DASYNCCHECK_REFERENCE -c $< -o $@
-include $(ENGINE_SOURCES:%.c=$(BUILD)/reference/%.d)
