# Reports spell a SPEC as --func does, with the files of user/symbols that read no ELF.
$(filter-out $(addprefix $(BUILD)/unit/,core_% symbols_% plan_% lib_% sample_%),$(UNIT_TESTS)): \
	$(patsubst %,$(BUILD)/sanitized/user/symbols/%.o,lookup pattern shortened spelling)

targets: $(BUILD)/targets/branches
