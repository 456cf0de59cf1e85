# `make fuzz [FUZZ_FLAGS=...]` runs each of tests/fuzz/fuzz_*.c. A crash leaves its input in $(FUZZ).

.PHONY: fuzz run-fuzz

FUZZ := $(BUILD)/fuzz
FUZZ_FLAGS ?= -max_total_time=60
FUZZERS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZED := $(patsubst %.c,$(FUZZ)/%.o,$(call sources,core symbols code profile report))

fuzz:
	$(call install_and_make,fuzz,run-fuzz)

run-fuzz: $(FUZZERS:%=$(FUZZ)/fuzz_%) $(FUZZ)/seeds
	@for name in $(FUZZERS); do \
		echo "Fuzzing: $$name"; mkdir -p $(FUZZ)/corpus/$$name; \
		$(FUZZ)/fuzz_$$name $(FUZZ_FLAGS) -timeout=20 -close_fd_mask=2 -artifact_prefix=$(FUZZ)/ \
			$(FUZZ)/corpus/$$name $(FUZZ)/seeds/$$name 2>$(FUZZ)/$$name.log || \
			{ tail -n 60 $(FUZZ)/$$name.log; exit 1; }; \
		tail -n 1 $(FUZZ)/$$name.log; \
	done

$(FUZZ)/%.o: %.c $(BUILD)/clang.version
	@mkdir -p $(@D)
	$(CLANG) -std=gnu11 $(INCLUDES) -O1 -g $(SANITIZE) -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<
$(FUZZ)/fuzz_%: $(FUZZ)/tests/fuzz/fuzz_%.o $(FUZZED)
	$(CLANG) $(SANITIZE) -fsanitize=fuzzer -o $@ $^ $(LIBS)

$(FUZZ)/seeds: $(wildcard tests/unit/fixtures/* tests/fixtures/*)
	rm -rf $@ && mkdir -p $@/image $@/specs $@/profile $@/values && ln -s image $@/plan
	for machine in x86_64 aarch64; do \
		$(CLANG) --target=$$machine-linux-gnu -DSWITCHES -shared -nostdlib -fuse-ld=lld \
			-o $@/image/$$machine tests/unit/fixtures/shapes_$$machine.S || exit; \
		$(CLANG) --target=$$machine-linux-gnu -shared -nostdlib -fuse-ld=lld \
			-Wl,-Bsymbolic,-x -o $@/image/windows-$$machine tests/unit/fixtures/windows_$$machine.S || exit; \
	done
	$(CC) -O2 -g -o $@/image/names tests/unit/fixtures/names.c tests/unit/fixtures/twin.c
	$(CC) -O2 -o $@/image/table tests/cases/jump-table/main.c -Itests/cases/common
	$(CC) -O2 -g -o $@/image/values tests/unit/fixtures/values.c tests/unit/fixtures/values_other.c
	for flags in -gdwarf-4 -gdwarf-5 '-g -gz'; do \
		for compiler in $(CC) $(CLANG); do \
			$$compiler -O2 $$flags -fno-exceptions -fPIC -shared -nostdlib tests/unit/fixtures/inlines*.cpp \
				-o "$@/image/inlines $${compiler##*/} $$flags" || exit; \
		done; \
	done
	$(CC) -O2 -o $@/image/probes tests/unit/fixtures/probes.c
	split -l 1 tests/unit/fixtures/values.txt $@/values/
	$(CC) -o $@/image/forged tests/library/forged.S
	printf '# names\r\nlibc:mal*\nns::f<int>(char*)\nprog:0x1040\n' >$@/specs/list
	cp tests/fixtures/*.json $@/profile
	for file in $@/profile/*.json; do cat $$file $$file >$$file.twice; done
