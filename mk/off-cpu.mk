# The BPF programs of `sample --off-cpu`, and the programs that its tests sample.

$(addprefix $(BUILD)/,user/engine/sample/scheduler.o sanitized/user/engine/sample/scheduler.o \
	tidy/user/engine/sample/scheduler.c.done): $(BUILD)/off_cpu.skel.h $(BUILD)/off_cpu_scan.skel.h

$(BUILD)/unit/sample_off_cpu: $(patsubst %,$(BUILD)/sanitized/user/engine/sample/%.o,off_cpu user_stack)

guest-targets: $(TARGETS)/waiting
targets: $(TARGETS)/waiting-go

$(TARGETS)/waiting: TARGET_FLAGS += $(WITHOUT_FRAME_POINTERS)
