# `make lint`: formatting, clang-tidy and shellcheck, on the product and its tests, and the layers.

.PHONY: lint run-lint lint-format lint-layers lint-shell

tracked = $(wildcard $(shell git ls-files --cached --others --exclude-standard -- $1 2>/dev/null))
# The analyzer's default, nine times as many steps in each function, takes six times as long.
ANALYZER_FLAGS := -Xclang -analyzer-config -Xclang max-nodes=25000
TIDY_FLAGS = -D_GNU_SOURCE -Iuser -Iinclude -isystem $(BUILD) -Itests/cases/common

lint:
	$(call install_and_make,lint,run-lint)

# Only a lint run asks git for the files.
ifneq ($(filter run-lint,$(MAKECMDGOALS)),)
run-lint: lint-format lint-layers lint-shell \
	$(patsubst %,$(BUILD)/tidy/%.done,$(call tracked,'*.c' '*.cpp'))
endif

lint-format:
	clang-format --dry-run --Werror $(call tracked,'*.c' '*.h' '*.cpp')

lint-layers: all
	scripts/check-layers $(BUILD)

lint-shell:
	shellcheck -x $(call tracked,'*.bash' '*.bats') \
		$$(git grep -lE '^#!/(usr/)?bin/(ba)?sh' -- ':!*.bats' ':!*.json' ':!*.md')

$(BUILD)/tidy/%.done: % .clang-tidy $(BUILD)/uprobe.skel.h $(BUILD)/tracker.skel.h
	@mkdir -p $(@D)
	clang-tidy --quiet $< -- $(ANALYZER_FLAGS) \
		$(if $(filter bpf/%,$<),$(BPF_FLAGS),$(TIDY_FLAGS)) >$@ 2>&1 || \
		{ cat $@; exit 1; }
