# The builds that the gate's tests and its benchmark compare.

targets: $(BUILD)/targets/versions $(BUILD)/targets/newer/versions-2

$(BUILD)/targets/newer/versions-2: tests/targets/versions.c tests/targets/work.h
	$(BUILD_TARGET) -DNEWER -fipa-cp-clone

GATE_BUILDS := $(addprefix $(BUILD)/bench/gate-,base more more-stepped)

run-bench: $(GATE_BUILDS)

$(BUILD)/bench/gate-base: GATE_FLAGS := -DTURNS=5
$(BUILD)/bench/gate-more: GATE_FLAGS := -DTURNS=6
$(BUILD)/bench/gate-more-stepped: GATE_FLAGS := -DTURNS=6 -DSTEPPED
$(GATE_BUILDS): $(addprefix tests/bench/programs/,gate.c gate_work.S bench.h)
	mkdir -p $(@D) && $(CC) $(BENCH_FLAGS) $(GATE_FLAGS) -o $@ $(filter %.c %.S,$^)
