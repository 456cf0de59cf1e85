BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
CFLAGS ?= -O2 -g
TRIPLE := $(shell $(CC) -dumpmachine 2>/dev/null)
ARCH := $(firstword $(subst -, ,$(TRIPLE)))

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wundef -Wwrite-strings $(if $(WERROR),-Werror)
INCLUDES := -D_GNU_SOURCE -Iuser -Iinclude -isystem $(BUILD)
COMPILE = $(CC) -std=gnu11 $(WARNINGS) $(INCLUDES) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LIBS := -lbpf -ldw -lelf -lZydis -ljson-c -liberty -llzma -lpfm -lz -lncursesw -ltinfo \
	-lmicrohttpd -lm -pthread
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

# The sources of some folders of user/, with their subfolders.
sources = $(wildcard $(1:%=user/%/*.c) $(1:%=user/%/*/*.c))
SOURCES := $(filter-out user/lib/%,$(call sources,*))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean demo run-demo unit always

all: $(BUILD)/pmbpf

# A second make, because this one looked for the compilers before they were installed.
install_and_make = +@scripts/install-packages $1 && \
	$(MAKE) -s $(if $(findstring -j,$(MAKEFLAGS)),,-j$$(nproc)) $2

demo:
	$(call install_and_make,demo,all)
	@$(MAKE) --no-print-directory run-demo

DEMO_COMMAND ?= $(if $(filter 0,$(shell id -u)),,sudo )$(BUILD)/pmbpf
run-demo:
	$(DEMO_COMMAND) --func sqlite3_step --func 'sqlite3_prepare*' \
		--func sqlite3_finalize sqlite3 :memory: <examples/demo.sql

$(BUILD)/pmbpf: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# The kernel side. It takes only <linux/bpf.h> and its integer types from the system's headers.
# Debian keeps those types in a folder for each machine, which newer clangs no longer name.
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -std=gnu11 -Wall -Wextra -Wno-unused-parameter \
	$(if $(WERROR),-Werror) -Iinclude -Ivmlinux -DARCHITECTURE_HEADER='"$(ARCH).h"' \
	-idirafter /usr/include/$(shell uname -m)-linux-gnu

# Written only when it differs, so that another CLANG rebuilds what the last one made.
$(BUILD)/clang.version: always
	@mkdir -p $(@D)
	@version=$$($(CLANG) --version) && version=$$(echo "$$version" | head -n 1) && \
		{ echo "$$version" | cmp -s - $@ || echo "$$version" >$@; }

$(BUILD)/%.bpf.o: bpf/%.bpf.c $(BUILD)/clang.version
	$(CLANG) $(BPF_FLAGS) -MMD -MP -MT $@ -c -o $(BUILD)/$*.debug.o $<
	$(BPFTOOL) gen object $@ $(BUILD)/$*.debug.o
$(BUILD)/%.skel.h: $(BUILD)/%.bpf.o
	{ echo '// NOLINTBEGIN' && $(BPFTOOL) gen skeleton $< name $*_bpf && echo '// NOLINTEND'; } >$@
# Unmarked, it keeps a shadow stack off pmbpf itself, which calibrates with uretprobes on any kernel.
$(BUILD)/user/engine/uprobe/stubs.o: override CFLAGS += $(if $(filter x86_64,$(ARCH)),-fcf-protection=none)
$(filter $(BUILD)/user/engine/uprobe/%,$(OBJECTS)): $(BUILD)/uprobe.skel.h
$(addprefix $(BUILD)/,user/target/members.o sanitized/user/target/members.o): $(BUILD)/tracker.skel.h

# Unit tests: tests/unit/STAGE_*.c links that stage and those it builds on, under the sanitizers.
sanitized = $(patsubst %.c,$(BUILD)/sanitized/%.o,$(call sources,$1))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*_*.c))
LINK_UNIT = mkdir -p $(@D) && $(CC) $(SANITIZE) -o $@ $^ -lcmocka $(LIBS)

# Optimizing them would take longer than running them.
$(BUILD)/sanitized/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZE) -O0 -c -o $@ $<
$(BUILD)/unit/core_%: $(BUILD)/sanitized/tests/unit/core_%.o $(call sanitized,core)
	$(LINK_UNIT)
$(BUILD)/unit/policy_%: $(BUILD)/sanitized/tests/unit/policy_%.o $(call sanitized,core policy)
	$(LINK_UNIT)
$(BUILD)/unit/report_%: $(BUILD)/sanitized/tests/unit/report_%.o $(call sanitized,core profile report)
	$(LINK_UNIT)
$(BUILD)/unit/serve_%: $(BUILD)/sanitized/tests/unit/serve_%.o $(call sanitized,core profile report serve)
	$(LINK_UNIT)
$(BUILD)/unit/symbols_%: $(BUILD)/sanitized/tests/unit/symbols_%.o $(call sanitized,core symbols)
	$(LINK_UNIT)
$(BUILD)/unit/code_%: $(BUILD)/sanitized/tests/unit/code_%.o $(call sanitized,core symbols code)
	$(LINK_UNIT)
$(BUILD)/unit/engine_%: $(BUILD)/sanitized/tests/unit/engine_%.o $(call sanitized,core) \
	$(BUILD)/sanitized/user/engine/needs.o
	$(LINK_UNIT)

unit: $(UNIT_TESTS)

clean:
	rm -rf $(BUILD)

# These four set variables that the others use.
FIRST_PARTS := $(patsubst %,mk/%.mk,test bench fuzz library)
include $(FIRST_PARTS) $(filter-out $(FIRST_PARTS),$(wildcard mk/*.mk))
-include $(shell find $(BUILD) -type f -name '*.d' 2>/dev/null)
