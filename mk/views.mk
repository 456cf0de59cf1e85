# The program that the tests of the call tree's views measure.

targets: $(BUILD)/targets/branches
