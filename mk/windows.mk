# The programs that check windows and trampolines on real code. They link the product's objects.

guest-targets: $(TARGETS)/windows-displace $(TARGETS)/windows-shapes
targets: $(TARGETS)/windows-list

WINDOW_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(call sources,core symbols code))

$(TARGETS)/windows-displace: $(BUILD)/tests/windows/machine.o
$(TARGETS)/windows-displace $(TARGETS)/windows-list: $(TARGETS)/windows-%: $(BUILD)/tests/windows/%.o $(WINDOW_OBJECTS)
	mkdir -p $(@D) && $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)
$(TARGETS)/windows-shapes: tests/unit/fixtures/windows_$(ARCH).S tests/unit/fixtures/windows.inc
	mkdir -p $(@D) && $(CC) -shared -nostdlib -Wl,-Bsymbolic,-x -o $@ $<
