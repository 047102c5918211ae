# The program through which the tests of images and layouts see what the engine reads.
$(BUILD)/tests/image/probe/probe: $(call objects,tests/image/probe/probe.c log/common/json_writer.c log/common/text.c) $(ENGINE)
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) $^ $(ENGINE_LIBS) -o $@

test-programs: $(BUILD)/tests/image/probe/probe
