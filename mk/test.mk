# The test suites, and the programs that they measure.

.PHONY: test run-tests test-elf test-vm run-guests targets guest-targets guest-amd64 guest-arm64

TALLY := tests/tally tests/expected-skips

test:
	$(call install_and_make,test,run-tests)

run-tests: $(BUILD)/pmbpf unit targets
	@BUILD=$(BUILD) tests/run

test-elf: $(BUILD)/pmbpf
	@tests/e2e/list-elf $(BUILD)/pmbpf | $(TALLY)

TARGETS := $(BUILD)/targets
COMMON := tests/cases/common
# Tests rely on what -O2 makes of these programs, so the product's CFLAGS do not apply.
TARGET_FLAGS := -O2 -g -Wall -Wextra -D_GNU_SOURCE -pthread -I$(COMMON)
TARGET_HEADERS := tests/targets/work.h $(COMMON)/case.h $(COMMON)/asm.h
BUILD_TARGET = mkdir -p $(@D) && $(CC) $(TARGET_FLAGS) -o $@ $(filter %.c %.S,$^)

guest-targets: $(addprefix $(TARGETS)/,exact family hog obey pages private-stacks storm workers)
targets: guest-targets $(addprefix $(TARGETS)/,crowd deep inlined mirror parked parked-go shapes unreached warm \
	tails tails-private unwinder panics-go \
	family-static family-private obey-static obey-private steps-static steps-private libstride.so)

$(TARGETS)/%: tests/targets/%.c $(TARGET_HEADERS)
	$(BUILD_TARGET)
$(TARGETS)/%: tests/targets/%.cpp $(TARGET_HEADERS)
	mkdir -p $(@D) && $(CXX) $(TARGET_FLAGS) -o $@ $<
$(TARGETS)/%: tests/targets/%.go
	GOCACHE=$(abspath $(BUILD))/go-cache go build -buildvcs=false -o $@ $<
$(TARGETS)/libstride.so: $(COMMON)/step.c $(TARGET_HEADERS)
	$(BUILD_TARGET) -shared -fPIC -Dstep=stride
$(TARGETS)/exact: tests/targets/loops.S
$(TARGETS)/private-stacks: tests/targets/private-stacks.c $(TARGET_HEADERS) \
	include/pmbpf/cycle_counter.h $(BUILD)/libpmbpf.a
	$(BUILD_TARGET) -Iinclude $(BUILD)/libpmbpf.a

# A probe without a pid filter traps every process that maps its file. Programs for tests of such
# probes are static, or have their own copy of the dynamic loader and the C library.
PRIVATE_LIBC := $(abspath $(TARGETS))/libc
LINK_PRIVATE := -Wl,--dynamic-linker=$(PRIVATE_LIBC)/$(if $(filter aarch64,$(ARCH)),$\
	ld-linux-aarch64.so.1,ld-linux-x86-64.so.2),-rpath,$(PRIVATE_LIBC)

$(PRIVATE_LIBC)/libc.so.6: $(TARGETS)/mirror
	mkdir -p $(@D) && cp $$(ldd $< | grep -o '/[^ ]*') $(@D)
$(TARGETS)/%-static: tests/targets/%.c $(TARGET_HEADERS)
	$(BUILD_TARGET) -static -DSTATIC
$(TARGETS)/%-private: tests/targets/%.c $(TARGET_HEADERS) $(PRIVATE_LIBC)/libc.so.6
	$(BUILD_TARGET) $(LINK_PRIVATE)
$(TARGETS)/steps-static: $(COMMON)/step.c $(COMMON)/steps.c
	$(BUILD_TARGET) -Dstep=stride -static
$(TARGETS)/steps-private: $(COMMON)/step.c $(COMMON)/steps.c $(PRIVATE_LIBC)/libc.so.6
	$(BUILD_TARGET) -Dstep=stride $(LINK_PRIVATE)

# Emulated guests: `make test-vm GUEST=arm64 ONLY=nested` runs part of one, and RUNS=20 repeats
# the checks that look for a race.
DOWNLOADS ?= $(BUILD)/downloads
SYSROOT := $(abspath $(DOWNLOADS))/arm64/root
SYSROOT_LIBS := $(SYSROOT)/usr/lib/aarch64-linux-gnu $(SYSROOT)/lib/aarch64-linux-gnu

test-vm:
	$(call install_and_make,vm,run-guests)

run-guests: $(if $(filter x86%,$(GUEST)),,guest-arm64) $(if $(filter arm64%,$(GUEST)),,guest-amd64)
	@BUILD=$(BUILD) DOWNLOADS=$(DOWNLOADS) CLANGS='$(clang_names)' \
		tests/vm/run $(if $(GUEST),$(GUEST) '$(value ONLY)') | $(TALLY)

guest-amd64: $(DOWNLOADS)/amd64/fetched clangs guest-targets
guest-arm64: $(DOWNLOADS)/arm64/fetched
	$(MAKE) BUILD=$(BUILD)/arm64 CC=aarch64-linux-gnu-gcc \
		CPPFLAGS='-isystem $(SYSROOT)/usr/include -isystem $(SYSROOT)/usr/include/aarch64-linux-gnu' \
		LDFLAGS='$(foreach folder,$(SYSROOT_LIBS),-L$(folder) -Wl,-rpath-link,$(folder))' \
		CLANGS='$(clang_names)' all clangs guest-targets

$(DOWNLOADS)/%/fetched: tests/vm/fetch
	tests/vm/fetch $(@D) $*
	touch $@
