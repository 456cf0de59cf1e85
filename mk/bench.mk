# `make bench [ONLY=section,...] [ROUNDS=n]`, as root. tests/bench/bench.py lists the sections.

.PHONY: bench run-bench

BENCH := $(BUILD)/bench
BENCH_SOURCES := tests/bench/programs
# The figures depend on what -O2 makes of these programs, so the product's CFLAGS do not apply.
BENCH_FLAGS := -O2 -g -Wall -Wextra -D_GNU_SOURCE -pthread
BENCH_PROGRAMS := $(addprefix $(BENCH)/,calls work sqlite llvm cxx rust go)
BENCH_LLVM = $(lastword $(sort $(wildcard /usr/lib/$(TRIPLE)/libLLVM-*.so.1)))

bench:
	$(call install_and_make,bench,run-bench)

run-bench: $(BENCH_PROGRAMS) | $(BUILD)/pmbpf
	@env -u SUDO_UID RELEASE=$(RELEASE) RELEASE_MOST=$(RELEASE_MOST) python3 -B tests/bench/bench.py \
		$(BUILD)/pmbpf $(BENCH) $(if $(ONLY),--only $(ONLY)) $(if $(ROUNDS),--rounds $(ROUNDS))

$(BENCH_PROGRAMS): $(BENCH_SOURCES)/bench.h | $(BENCH)
$(BENCH):
	mkdir -p $@

$(BENCH)/calls $(BENCH)/work: $(BENCH)/%: $(BENCH_SOURCES)/%.c $(BENCH_SOURCES)/shapes.S
	$(CC) $(BENCH_FLAGS) -o $@ $(filter %.c %.S,$^)
$(BENCH)/cxx: $(BENCH_SOURCES)/cxx.cpp
	$(CXX) $(BENCH_FLAGS) -o $@ $<
$(BENCH)/rust: $(BENCH_SOURCES)/rust.rs
	MAKEFLAGS= MFLAGS= rustc --edition 2021 -O -o $@ $<
$(BENCH)/go: $(BENCH_SOURCES)/go.go
	GOCACHE=$(abspath $(BUILD))/go-cache go build -buildvcs=false -o $@ $<

# A peer's probe can trap every process that maps the file, so these two use private copies.
$(BENCH)/sqlite: $(BENCH_SOURCES)/sqlite.c
	cp "$$($(CC) -print-file-name=libsqlite3.so.0)" $(@D)
	$(CC) $(BENCH_FLAGS) -o $@ $< $(@D)/libsqlite3.so.0 -Wl,-rpath,'$$ORIGIN'
$(BENCH)/llvm: $(BENCH_SOURCES)/llvm.c
	rm -f $(@D)/libLLVM-*
	cp $(or $(BENCH_LLVM),$(error the benchmark needs a libLLVM, which clang brings)) $(@D)
	$(CC) $(BENCH_FLAGS) -o $@ $< $(@D)/$(notdir $(BENCH_LLVM)) -Wl,-rpath,'$$ORIGIN'
