# The HTML report. The assembler embeds its sources, so the compiler cannot list them.

$(addsuffix /user/report/html.o,$(BUILD) $(BUILD)/sanitized $(FUZZ)): $(wildcard user/report/html/*)
