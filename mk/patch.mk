# The programs for the patch engine's end-to-end tests.

ifeq ($(ARCH),x86_64)
targets: $(TARGETS)/cramped
endif

$(TARGETS)/cramped: tests/targets/cramped.S $(TARGET_HEADERS)
	$(BUILD_TARGET)
