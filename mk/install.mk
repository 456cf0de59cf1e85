# The driver for the tests of patching a process, and the program that it patches.

guest-targets: $(addprefix $(TARGETS)/,busy installer libstride.so)

$(TARGETS)/busy: $(addprefix tests/targets/busy,-states.c -registers.S .h)

INSTALLER_SOURCES := $(wildcard tests/install/*.c user/target/tracee*.c user/engine/patch/install*.c) \
	$(addprefix user/,engine/patch/guardian.c target/files.c target/modules.c target/procfs.c) \
	$(call sources,core symbols code)

$(TARGETS)/installer: tests/install/handler.S $(INSTALLER_SOURCES:%.c=$(BUILD)/%.o)
	mkdir -p $(@D) && $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -Wl,--as-needed $(LIBS)
