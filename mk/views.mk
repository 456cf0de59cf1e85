# Reports spell a SPEC as --func does, with the two files of user/symbols that read no ELF.
$(filter-out $(addprefix $(BUILD)/unit/,core_% symbols_% plan_% lib_% sample_%),$(UNIT_TESTS)): \
	$(BUILD)/sanitized/user/symbols/pattern.o $(BUILD)/sanitized/user/symbols/spelling.o

targets: $(BUILD)/targets/branches
