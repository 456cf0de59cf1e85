# The programs whose generated code is sampled.

guest-targets: $(BUILD)/targets/generator
targets: $(BUILD)/targets/Hot.class $(BUILD)/targets/generator-static

# On arm64, generated code leaves only the frame pointer to go by.
$(BUILD)/targets/generator: TARGET_FLAGS += $(if $(filter x86_64,$(ARCH)),-fomit-frame-pointer)
$(BUILD)/targets/%.class: tests/targets/%.java
	mkdir -p $(@D) && javac -d $(@D) $<
