# The programs for the tests of keys, conditions and spans.

guest-targets: $(addprefix $(TARGETS)/,keyed spanned)
targets: $(addprefix $(TARGETS)/,keyed-cxx keyed-go keyed-switches)
