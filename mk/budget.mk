# The programs that the tests and the benchmark of --max-overhead measure.

targets guest-targets: $(TARGETS)/paces
targets: $(TARGETS)/burdens
run-bench: $(BENCH)/steady

$(BENCH)/steady: $(BENCH_SOURCES)/steady.c $(BENCH_SOURCES)/bench.h | $(BENCH)
	$(CC) $(BENCH_FLAGS) -o $@ $<
