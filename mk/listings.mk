# The tests of listings: the source or the instructions that a profile holds.

# Those that link engine/stacks.
$(filter $(BUILD)/unit/sample_% $(BUILD)/unit/why_%,$(UNIT_TESTS)): $(BUILD)/sanitized/user/profile/tree_flat.o
