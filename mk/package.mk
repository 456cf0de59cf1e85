# `make install` and `uninstall`, with PREFIX and DESTDIR; `make deb`; `make static`.

.PHONY: install uninstall manual deb run-deb static run-static test-package run-package-tests

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(PREFIX)/lib/systemd/system
VERSION = $(shell sed -n 's/^.define PMBPF_VERSION "\(.*\)"/\1/p' user/core/profile.h)

COMMAND_PAGES := pmbpf.1 $(patsubst %,pmbpf-%.1,sample list report diff doctor)
LIBRARY_PAGES := $(notdir $(wildcard packaging/man/*.3))
DOCUMENTS := README.md $(wildcard docs/* examples/* packaging/*.env)
UNITS := $(notdir $(wildcard packaging/*.service))

manual: $(COMMAND_PAGES:%=$(BUILD)/man/%)
$(BUILD)/man/%.1: $(BUILD)/pmbpf packaging/man/from-help.awk $(wildcard packaging/man/*.roff)
	@mkdir -p $(@D)
	$< $(patsubst -%,%,$(*:pmbpf%=%)) --help >$@.help
	awk -v page=$* -v version=$(VERSION) -f packaging/man/from-help.awk $@.help >$@
	cat $(wildcard packaging/man/$*.roff) packaging/man/see-also.roff >>$@

fill_in = sed -e 's|@VERSION@|$(VERSION)|; s|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|' \
	-e 's|=/usr/bin/env pmbpf|=$(BINDIR)/pmbpf|' $1 | install -Dm644 /dev/stdin $2

install: all manual
	install -Dm755 -t '$(DESTDIR)$(BINDIR)' $(BUILD)/pmbpf
	install -Dm644 -t '$(DESTDIR)$(LIBDIR)' $(BUILD)/libpmbpf.a $(BUILD)/$(LIBRARY_SONAME)
	ln -sf $(LIBRARY_SONAME) '$(DESTDIR)$(LIBDIR)/libpmbpf.so'
	install -Dm644 -t '$(DESTDIR)$(INCLUDEDIR)/pmbpf' $(LIBRARY_HEADERS)
	$(call fill_in,packaging/pmbpf.pc.in,'$(DESTDIR)$(LIBDIR)/pkgconfig/pmbpf.pc')
	install -Dm644 -t '$(DESTDIR)$(DATADIR)/man/man1' $(COMMAND_PAGES:%=$(BUILD)/man/%)
	install -Dm644 -t '$(DESTDIR)$(DATADIR)/man/man3' $(LIBRARY_PAGES:%=packaging/man/%)
	install -Dm644 packaging/completion.bash '$(DESTDIR)$(DATADIR)/bash-completion/completions/pmbpf'
	for unit in $(UNITS); do $(call fill_in,packaging/$$unit,'$(DESTDIR)$(UNITDIR)'/$$unit) || exit; done
	for file in $(DOCUMENTS); do install -Dm644 $$file '$(DESTDIR)$(DATADIR)/doc/pmbpf'/$$file || exit; done
	$(if $(DESTDIR),,$(if $(filter 0,$(shell id -u)),ldconfig))

remove = cd '$(DESTDIR)$1' 2>/dev/null || exit 0; rm -f $2

uninstall:
	$(call remove,$(BINDIR),pmbpf)
	$(call remove,$(LIBDIR),libpmbpf.a libpmbpf.so $(LIBRARY_SONAME) pkgconfig/pmbpf.pc)
	$(call remove,$(DATADIR),$(COMMAND_PAGES:%=man/man1/%) $(LIBRARY_PAGES:%=man/man3/%))
	$(call remove,$(DATADIR),bash-completion/completions/pmbpf)
	$(call remove,$(UNITDIR),$(UNITS))
	rm -rf '$(DESTDIR)$(INCLUDEDIR)/pmbpf' '$(DESTDIR)$(DATADIR)/doc/pmbpf'

deb:
	$(call install_and_make,deb,run-deb)
run-deb:
	packaging/build-deb $(VERSION) $(BUILD)/deb

static:
	$(call install_and_make,static,run-static)
run-static: $(BUILD)/pmbpf-static

STATIC := $(BUILD)/static
# The C library warns of each function that could load a module for names.
$(BUILD)/pmbpf-static: $(OBJECTS) $(STATIC)/packaging/standalone.o $(STATIC)/libZydis.a $(STATIC)/no_tls.ld
	$(CC) $(CFLAGS) $(LDFLAGS) -static -s -Wl,--wrap=dlopen -o $@ $^ -L$(STATIC) $(LIBS) -lbz2 -lz -llzma \
		$$(pkg-config --static --libs libdw libelf) 2>$(STATIC)/link.log || \
		{ cat $(STATIC)/link.log; exit 1; }

$(STATIC)/libZydis.a: packaging/build-zydis
	CC='$(CC)' packaging/build-zydis $@

$(STATIC)/packaging/%.o: packaging/%.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# See standalone.c.
$(STATIC)/no_tls.ld:
	@mkdir -p $(@D)
	nm -u "$$($(CC) -print-file-name=libmicrohttpd.a)" 2>/dev/null | \
		awk '/gnutls_/ { print "PROVIDE(" $$2 " = abort);" }' | sort -u >$@

test-package:
	$(call install_and_make,package deb static,run-package-tests)
run-package-tests: all $(BUILD)/targets/obey $(BUILD)/targets/obey-static run-static run-deb
	@BUILD=$(BUILD) tests/run package
