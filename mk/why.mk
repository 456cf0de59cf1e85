# The programs whose slow calls --why explains, and its unit tests.

CAUSES := $(BUILD)/targets/causes

guest-targets: $(CAUSES)
targets: $(addprefix $(CAUSES)-,static go library.so)

$(CAUSES) $(CAUSES)-static: TARGET_FLAGS += $(WITHOUT_FRAME_POINTERS)
$(CAUSES)-library.so: tests/targets/causes-library.c
	$(BUILD_TARGET) $(WITHOUT_FRAME_POINTERS) -shared -fPIC

$(BUILD)/unit/why_%: $(BUILD)/sanitized/tests/unit/why_%.o \
	$(call sanitized,core symbols code target engine/stacks) $(BUILD)/sanitized/user/profile/tree.o \
	$(patsubst %,$(BUILD)/sanitized/user/engine/uprobe/why_%.o,history calls parts)
	$(LINK_UNIT)
