# The sampler's BPF program, and the programs that its tests and its benchmark sample.

$(addprefix $(BUILD)/,user/engine/sample/returns.o sanitized/user/engine/sample/returns.o \
	tidy/user/engine/sample/returns.c.done): $(BUILD)/sample.skel.h

$(BUILD)/unit/sample_%: $(BUILD)/sanitized/tests/unit/sample_%.o \
	$(call sanitized,core symbols code target engine/stacks) $(BUILD)/sanitized/user/profile/tree.o
	$(LINK_UNIT)

SAMPLED := $(BUILD)/targets/sampled
WITHOUT_FRAME_POINTERS := -fomit-frame-pointer \
	$(if $(filter aarch64,$(ARCH)),-mbranch-protection=standard)

guest-targets: $(SAMPLED)
targets: $(addprefix $(SAMPLED)-,pointers go first.so second.so)

$(SAMPLED): tests/targets/sampled.c tests/targets/work.h
	$(BUILD_TARGET) $(WITHOUT_FRAME_POINTERS)
$(SAMPLED)-pointers: tests/targets/sampled.c tests/targets/work.h
	$(BUILD_TARGET) -fno-omit-frame-pointer
$(SAMPLED)-%.so: tests/targets/sampled-plugin.c tests/targets/work.h
	$(BUILD_TARGET) $(WITHOUT_FRAME_POINTERS) -shared -fPIC -DNAME=$*

run-bench: $(BENCH)/templates
$(BENCH)/templates: $(BENCH_SOURCES)/templates.cpp | $(BENCH)
	$(CXX) $(BENCH_FLAGS) -o $@ $<
