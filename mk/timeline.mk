# The program for the tests of the timeline and of the lines for slow calls.

targets: $(BUILD)/targets/requests
