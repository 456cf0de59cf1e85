# The programs for the patch engine's end-to-end tests.

ifeq ($(ARCH),x86_64)
targets: $(TARGETS)/cramped $(TARGETS)/pushes
endif

$(TARGETS)/cramped $(TARGETS)/pushes: $(TARGETS)/%: tests/targets/%.S $(TARGET_HEADERS)
	$(BUILD_TARGET)
