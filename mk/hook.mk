# The patch engine's hook, which pmbpf embeds, and its scheduler program.

# The product's CFLAGS do not apply: the hook has no C library, and may not use vector registers.
HOOK_FLAGS := -std=gnu11 -O2 -g $(WARNINGS) -Iinclude -ffreestanding -fpie -fvisibility=hidden \
	-mgeneral-regs-only -fno-stack-protector -fno-asynchronous-unwind-tables -fno-jump-tables \
	-fno-strict-aliasing -fno-delete-null-pointer-checks -fomit-frame-pointer \
	$(if $(filter aarch64,$(ARCH)),-ffixed-x18 -ffixed-x28 -mno-outline-atomics \
		-mbranch-protection=none,-fcf-protection=none)

HOOK := user/engine/patch/hook
$(BUILD)/hook/hook.ld: $(HOOK)/hook.ld include/hook.h
	@mkdir -p $(@D)
	$(CC) -E -P -x c -Iinclude -imacros hook.h $< | sed -E 's/([0-9])UL/\1/g' >$@
$(BUILD)/hook/hook.elf: $(HOOK)/$(ARCH).S $(HOOK)/hook.c $(wildcard $(HOOK)/*.h include/*.h) \
	$(BUILD)/hook/hook.ld
	$(CC) $(HOOK_FLAGS) -nostdlib -static -Wl,-T,$(BUILD)/hook/hook.ld,--build-id=none \
		-o $@ $(filter %.S %.c,$^)
$(BUILD)/hook/hook.bin: $(BUILD)/hook/hook.elf
	$$($(CC) -print-prog-name=objcopy) -O binary -j .text $< $@

hook_users = $(foreach file,$1,$(addprefix $(BUILD)/,user/engine/patch/$(file).o \
	sanitized/user/engine/patch/$(file).o tidy/user/engine/patch/$(file).c.done))
$(call hook_users,arena_code): $(BUILD)/hook/hook.bin
$(call hook_users,arena_code): INCLUDES += -Wa,-I$(BUILD)/hook
$(call hook_users,arena_clocks): $(BUILD)/clocks.skel.h

# The tests map the hook into themselves. The guests run them too, without sanitizers.
HOOK_TESTED := $(call sources,core symbols code target profile) $(wildcard user/engine/patch/arena*.c) \
	$(filter-out %/engines.c,$(wildcard user/engine/*.c))
HOOK_TEST_PARTS := tests/unit/fixtures/hook_hit.S

$(BUILD)/sanitized/tests/unit/hook_%.o: WARNINGS += -Wno-unused-parameter
$(BUILD)/unit/hook_%: $(BUILD)/sanitized/tests/unit/hook_%.o $(HOOK_TEST_PARTS) \
	$(HOOK_TESTED:%.c=$(BUILD)/sanitized/%.o)
	$(LINK_UNIT)

guest-targets: $(addprefix $(TARGETS)/hook_,calls roles values listener)
$(TARGETS)/hook_%: tests/unit/hook_%.c $(wildcard tests/unit/hook_*.h) $(HOOK_TEST_PARTS) \
	$(HOOK_TESTED:%.c=$(BUILD)/%.o)
	mkdir -p $(@D) && $(CC) -O0 -Itests/vm/include $(INCLUDES) $(CPPFLAGS) $(LDFLAGS) -o $@ \
		$(filter-out %.h,$^) $(LIBS)
