# The programs for the patch engine's end-to-end tests.

guest-targets: $(TARGETS)/sandboxed $(TARGETS)/sandboxed-raw
targets: $(TARGETS)/sandboxed-go
ifeq ($(ARCH),x86_64)
targets: $(TARGETS)/cramped $(TARGETS)/pushes
endif

$(TARGETS)/cramped $(TARGETS)/pushes: $(TARGETS)/%: tests/targets/%.S $(TARGET_HEADERS)
	$(BUILD_TARGET)
$(TARGETS)/sandboxed-raw: tests/targets/sandboxed.c $(TARGET_HEADERS)
	$(BUILD_TARGET) -DRAW
