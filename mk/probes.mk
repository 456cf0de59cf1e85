# The uprobe engine's plain object, and the programs for the tests of keys, conditions and spans.

$(BUILD)/user/engine/uprobe/load.o $(BUILD)/tidy/user/engine/uprobe/load.c.done: $(BUILD)/uprobe_plain.same

# One skeleton serves for both objects, so their variables must lie at the same places.
# Clang puts them in the order of their definitions only if each has an initial value.
variables_of = sed -n '/^\tstruct $1_bpf__.* {$$/,/^\t}/p' $(BUILD)/$1.skel.h | sed 1d | grep -v _bpf__
$(BUILD)/uprobe_plain.same: $(BUILD)/uprobe.skel.h $(BUILD)/uprobe_plain.skel.h
	$(call variables_of,uprobe) >$@
	$(call variables_of,uprobe_plain) | diff $@ -

guest-targets: $(addprefix $(TARGETS)/,keyed spanned)
targets: $(addprefix $(TARGETS)/,keyed-cxx keyed-go keyed-switches)
