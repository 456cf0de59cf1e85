# libpmbpf, static and shared.

.PHONY: library

LIBRARY_SONAME := libpmbpf.so.0
LIBRARY_HEADERS := $(wildcard include/pmbpf/*.h)
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)

# Each interface is one object, so that a program gets only the one that it uses.
MEASUREMENT_SOURCES := $(addprefix user/lib/,measurement.c sources.c perf.c) user/core/perf.c
CYCLE_COUNTER_SOURCES := $(filter-out $(addprefix user/lib/,measurement.c sources.c) \
	$(addprefix user/core/,alloc_fail.c log.c rights.c width.c writer.c),$(wildcard user/lib/*.c user/core/*.c))
LIBRARY_PARTS := $(BUILD)/library/measurement.o $(BUILD)/library/cycle_counter.o
# Optimised and without errno, sqrt() is an instruction, and needs no libm. The initial-exec model
# reaches a thread's variables without a call, which could allocate.
LIBRARY_FLAGS := -O2 -fno-math-errno -fPIC -fno-lto -fvisibility=hidden -ffunction-sections \
	-fdata-sections -fno-semantic-interposition -ftls-model=initial-exec

all: library
library: $(BUILD)/libpmbpf.a $(BUILD)/libpmbpf.so

$(BUILD)/library/user/%.o: user/%.c
	@mkdir -p $(@D)
	$(COMPILE) $(LIBRARY_FLAGS) -c -o $@ $<

$(BUILD)/library/measurement.o: $(MEASUREMENT_SOURCES:%.c=$(BUILD)/library/%.o)
$(BUILD)/library/cycle_counter.o: $(CYCLE_COUNTER_SOURCES:%.c=$(BUILD)/library/%.o)
# This drops what is not used, and makes all but the public names local.
$(LIBRARY_PARTS):
	$(CC) -r -nostdlib -Wl,--gc-sections,--gc-keep-exported -o $@ $^
	$(OBJCOPY) --localize-hidden $@

$(BUILD)/libpmbpf.a: $(LIBRARY_PARTS)
	rm -f $@
	$(AR) rcs $@ $^

# It stays loaded, so that the counts outlive the plugin that brought it in.
$(BUILD)/$(LIBRARY_SONAME): $(LIBRARY_PARTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F),-z,defs,-z,nodelete,-z,now -o $@ $^
$(BUILD)/libpmbpf.so: $(BUILD)/$(LIBRARY_SONAME)
	ln -sf $(<F) $@
