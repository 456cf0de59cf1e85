# pmbpf as other clangs build it. `make test-clangs` and the guests try each of CLANGS.

.PHONY: test-clangs run-clang-tests clangs

# apt is slow to answer, so it is asked once, and only by the targets that need it.
clang_names = $(eval clang_names := $(or $(CLANGS),$(shell scripts/clang-range),$\
	$(error there is no clang to try)))$(clang_names)

test-clangs:
	$(call install_and_make,clangs,run-clang-tests)

run-clang-tests: clangs $(addprefix $(TARGETS)/,family-static nesting)
	@BUILD=$(BUILD) CLANGS='$(clang_names)' tests/run clangs

# Only the objects that embed a BPF program are built again. The rest are this build's.
clangs: $(BUILD)/pmbpf
	@for clang in $(clang_names); do \
		$(MAKE) -s BUILD=$(BUILD)/clangs/$$clang CLANG=$$clang \
			OBJECTS='$(SKELETON_SOURCES:%.c=$$(BUILD)/%.o) $(SHARED_OBJECTS)' \
			$(BUILD)/clangs/$$clang/pmbpf || exit; \
	done

SKELETON_SOURCES := $(filter user/engine/uprobe/% user/engine/sample/returns.c \
	user/engine/sample/scheduler.c \
	user/target/members.c,$(SOURCES))
SHARED_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out $(SKELETON_SOURCES),$(SOURCES)))
