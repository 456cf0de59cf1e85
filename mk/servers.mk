# What the benchmark's sections on servers need.

run-bench: $(addprefix $(BUILD)/bench/,churn forking redis-server nginx)

$(BUILD)/bench/churn: tests/bench/programs/churn.c tests/bench/programs/bench.h | $(BUILD)/bench
	$(CC) $(BENCH_FLAGS) -o $@ $<

# With --children, a probe that --hot sets in a shared libc would trap every process on the machine.
$(BUILD)/bench/forking: tests/bench/programs/forking.c tests/bench/programs/bench.h | $(BUILD)/bench
	$(CC) $(BENCH_FLAGS) -static -o $@ $<

# A probe can trap every process that maps the file, so these are private copies.
$(BUILD)/bench/redis-server $(BUILD)/bench/nginx: | $(BUILD)/bench
	cp "$$(PATH=$$PATH:/usr/sbin command -v $(@F))" $@
