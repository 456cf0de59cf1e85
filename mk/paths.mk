# The programs for the tests of call paths, slowest calls and the nesting of regions.

guest-targets: $(addprefix $(BUILD)/targets/,nesting slow tree)
targets: $(BUILD)/targets/slow-static

$(BUILD)/targets/nesting: tests/targets/nesting.c tests/targets/work.h \
	include/pmbpf/cycle_counter.h $(BUILD)/libpmbpf.a
	$(BUILD_TARGET) -Iinclude $(BUILD)/libpmbpf.a
