# What the benchmark needs to compare with the latest release, or with `RELEASE=COMMIT`.

RELEASE ?= 13c713d

run-bench: $(BENCH)/calls-forks $(BENCH)/release/$(RELEASE)

$(BENCH)/release/$(RELEASE): | $(BENCH)
	rm -rf $(@D) && mkdir $(@D) && git archive $(RELEASE) | tar -x -C $(@D)
	$(MAKE) -C $(@D) BUILD=build build/pmbpf
	touch $@

$(BENCH)/calls-forks: $(addprefix $(BENCH_SOURCES)/,calls.c shapes.S bench.h) | $(BENCH)
	$(CC) $(BENCH_FLAGS) -o $@ $(filter %.c %.S,$^) -Wl,-u,fork,-u,dlopen
