# What the tests of perf events need: PMUs that this machine lacks, and a user with few privileges.

MOCK_PMU := tests/mock/pmu.c tests/mock/pmu.h

guest-targets: $(TARGETS)/capable
targets: $(TARGETS)/libmock-pmu.so $(TARGETS)/roaming

$(TARGETS)/libmock-pmu.so: $(MOCK_PMU)
	$(BUILD_TARGET) -shared -fPIC
# The mock takes the place of the instruction that reads a counter, so this has the library's sources.
$(TARGETS)/roaming: $(LIBRARY_TESTS)/roaming.c $(MOCK_PMU) tests/mock/lib/registers.h \
	$(MEASUREMENT_SOURCES) $(CYCLE_COUNTER_SOURCES) $(wildcard user/lib/*.h) $(USE_STATIC)
	mkdir -p $(@D) && $(CC) $(TARGET_FLAGS) -Itests/mock $(INCLUDES) -O1 -o $@ $(filter %.c,$^) -lm
