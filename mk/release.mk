# What the benchmark needs to compare with the latest release, or with `RELEASE=COMMIT`.

LATEST_RELEASE := 13c713d
RELEASE ?= $(LATEST_RELEASE)
# The most that a figure may be, over that build's. A release may add more than one change may.
RELEASE_MOST ?= $(if $(filter $(LATEST_RELEASE),$(RELEASE)),1.1,1.05)

run-bench: $(BENCH)/calls-forks $(BENCH)/release/$(RELEASE)

$(BENCH)/release/$(RELEASE): | $(BENCH)
	rm -rf $(@D) && mkdir $(@D) && git archive $(RELEASE) | tar -x -C $(@D)
	$(MAKE) -C $(@D) BUILD=build build/pmbpf
	touch $@

$(BENCH)/calls-forks: $(addprefix $(BENCH_SOURCES)/,calls.c shapes.S bench.h) | $(BENCH)
	$(CC) $(BENCH_FLAGS) -o $@ $(filter %.c %.S,$^) -Wl,-u,fork,-u,dlopen
