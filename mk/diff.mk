# The page of a comparison, and the program whose samples the tests compare.

$(addsuffix /user/report/diff/html.o,$(BUILD) $(BUILD)/sanitized $(FUZZ)): \
	$(wildcard user/report/diff/page.*)

.PHONY: lint-diff-page
run-lint: lint-diff-page

lint-diff-page:
	tsc --noEmit --allowJs --checkJs --strict --target es2022 --lib es2022,dom,dom.iterable \
		--skipLibCheck user/report/html/*.js user/report/diff/page.js

targets: $(BUILD)/targets/weights
