# The programs that test and time libpmbpf.

.PHONY: library-targets

LIBRARY_TESTS := tests/library
MARKED := $(LIBRARY_TESTS)/marked.c $(LIBRARY_TESTS)/twin.c $(LIBRARY_TESTS)/spin.h
USE_STATIC := $(LIBRARY_HEADERS) $(BUILD)/libpmbpf.a
USE_SHARED := $(LIBRARY_HEADERS) $(BUILD)/libpmbpf.so
LINK_SHARED := -L$(BUILD) -lpmbpf -Wl,-rpath,$(abspath $(BUILD))
BUILD_USER = mkdir -p $(@D) && $(CC) $(TARGET_FLAGS) -Iinclude -o $@ $(filter %.c %.S %.a,$^)

guest-targets: $(TARGETS)/stopwatch $(TARGETS)/marked
targets: library-targets
library-targets: $(addprefix $(TARGETS)/,stopwatch marked marked-shared marked-tsan libtwin.so \
	libtwin-alone.so)

$(TARGETS)/stopwatch: $(LIBRARY_TESTS)/stopwatch.c $(LIBRARY_TESTS)/spin.h $(USE_STATIC)
	$(BUILD_USER)
$(TARGETS)/marked: $(MARKED) $(USE_STATIC)
	$(BUILD_USER)
$(TARGETS)/marked-shared: $(MARKED) $(USE_SHARED)
	$(BUILD_USER) $(LINK_SHARED)
$(TARGETS)/libtwin.so: $(LIBRARY_TESTS)/twin.c $(USE_SHARED)
	$(BUILD_USER) -shared -fPIC $(LINK_SHARED)
$(TARGETS)/libtwin-alone.so: $(LIBRARY_TESTS)/twin.c $(USE_STATIC)
	$(BUILD_USER) -shared -fPIC
# ThreadSanitizer sees only what it has compiled, so this has the library's sources.
$(TARGETS)/marked-tsan: $(MARKED) $(CYCLE_COUNTER_SOURCES) $(wildcard user/lib/*.h) $(USE_STATIC)
	mkdir -p $(@D) && $(CC) $(TARGET_FLAGS) $(INCLUDES) -O1 -fsanitize=thread -o $@ \
		$(filter %.c,$^) -lm

run-bench: $(BUILD)/bench/library-static $(BUILD)/bench/library-shared
$(BUILD)/bench/library-static: tests/bench/programs/library.c $(USE_STATIC)
	$(BUILD_USER) -Iuser
$(BUILD)/bench/library-shared: tests/bench/programs/library.c $(USE_SHARED)
	$(BUILD_USER) -Iuser $(LINK_SHARED)
