# The programs that the tests of the views measure.

targets: $(addprefix $(BUILD)/targets/,branches shares shares-rust)

$(BUILD)/targets/shares-rust: tests/targets/shares.rs
	mkdir -p $(@D) && MAKEFLAGS= rustc -O -g --edition 2021 -o $@ $<
