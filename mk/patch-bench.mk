# What the benchmark's section on the patch engine needs.

run-bench: $(BENCH)/pauses $(BENCH)/resident

$(BENCH)/pauses: $(BENCH_SOURCES)/pauses.c $(BENCH)/sqlite
	$(CC) $(BENCH_FLAGS) -o $@ $< $(@D)/libsqlite3.so.0 -Wl,-rpath,'$$ORIGIN'
$(BENCH)/resident: $(BENCH_SOURCES)/resident.c $(BENCH_SOURCES)/bench.h | $(BENCH)
	$(CC) $(BENCH_FLAGS) -o $@ $<
