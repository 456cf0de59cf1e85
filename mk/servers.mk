# What the benchmark's sections on servers need.

run-bench: $(BUILD)/bench/churn $(BUILD)/bench/redis-server

$(BUILD)/bench/churn: tests/bench/programs/churn.c tests/bench/programs/bench.h | $(BUILD)/bench
	$(CC) $(BENCH_FLAGS) -o $@ $<

# A peer's probe can trap every process that maps the file, so this is a private copy.
$(BUILD)/bench/redis-server: | $(BUILD)/bench
	cp "$$(command -v redis-server)" $@
