# The tests of the lines and the listings that a profile holds.

# Those that link engine/stacks.
$(filter $(BUILD)/unit/sample_% $(BUILD)/unit/why_%,$(UNIT_TESTS)): $(BUILD)/sanitized/user/profile/tree_flat.o
$(BUILD)/unit/sample_listings: $(BUILD)/sanitized/user/profile/tree_lines.o

targets: $(TARGETS)/containers
