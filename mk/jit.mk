# The programs whose generated code is sampled.

guest-targets: $(BUILD)/targets/generator
targets: $(BUILD)/targets/Hot.class $(BUILD)/targets/generator-static

$(BUILD)/targets/generator: TARGET_FLAGS += -fomit-frame-pointer
$(BUILD)/targets/%.class: tests/targets/%.java
	mkdir -p $(@D) && javac -d $(@D) $<
