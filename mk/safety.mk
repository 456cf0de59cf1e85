# Programs that get new code while they run, or read their own.

targets: $(addprefix $(TARGETS)/,host host-forks thrower.so thrower-forks.so fips thin)

$(TARGETS)/host $(TARGETS)/host-forks: tests/targets/host.c $(TARGET_HEADERS)
	$(BUILD_TARGET) -rdynamic $(if $(filter %-forks,$@),-DFORKS)
$(TARGETS)/thrower.so $(TARGETS)/thrower-forks.so: tests/targets/thrower.cpp
	mkdir -p $(@D) && $(CXX) $(TARGET_FLAGS) -shared -fPIC -o $@ $< $(if $(filter %-forks.so,$@),-DFORKS)
$(TARGETS)/fips: export GOEXPERIMENT := boringcrypto
