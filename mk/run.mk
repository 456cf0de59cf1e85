# The unit tests of the tracker and the loop, and the programs that they follow.

TRACKED := $(addprefix $(TARGETS)/,tracked tracked-static tracked-private libstride.so)

$(BUILD)/unit/target_%: $(BUILD)/sanitized/tests/unit/target_%.o \
	$(call sanitized,core symbols code target) | $(TRACKED)
	$(LINK_UNIT)

# They bring their own table of engines.
$(BUILD)/unit/run_%: $(BUILD)/sanitized/tests/unit/run_%.o \
	$(call sanitized,core symbols code target policy profile report serve run) \
	$(patsubst %.c,$(BUILD)/sanitized/%.o,$(filter-out %/engines.c,$(wildcard user/engine/*.c)))
	$(LINK_UNIT)
