# The HTML report. The assembler embeds its sources, so the compiler cannot list them.

$(foreach file,embed html,$(addsuffix /user/report/html/$(file).o,$(BUILD) $(BUILD)/sanitized $(FUZZ))): \
	$(wildcard user/report/html/*)

.PHONY: lint-page
run-lint: lint-page

lint-page:
	tsc --noEmit --allowJs --checkJs --strict --target es2022 --lib es2022,dom,dom.iterable \
		--skipLibCheck user/report/html/*.js
