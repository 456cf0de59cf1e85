# The builds of one program that the tests of --symbols mix up.

RELINKED := $(TARGETS)/relinked

guest-targets: $(RELINKED) $(addprefix $(RELINKED)-,swapped swapped.nm no-tables no-tables.nm bare)

$(RELINKED): tests/targets/relinked.c
	$(BUILD_TARGET) -O1
$(RELINKED)-swapped: tests/targets/relinked.c
	$(BUILD_TARGET) -O1 -DSWAPPED
$(RELINKED)-no-tables: tests/targets/relinked.c
	$(BUILD_TARGET) -O1 -fno-asynchronous-unwind-tables -fno-unwind-tables
$(RELINKED)-%.nm: $(RELINKED)-%
	$$($(CC) -print-prog-name=nm) $< >$@
$(RELINKED)-bare: $(RELINKED)-no-tables
	$$($(CC) -print-prog-name=strip) -o $@ $<

# Each seed is a list or a debug file, and then the stripped file.
run-fuzz: $(FUZZ)/seeds/symbols
$(FUZZ)/seeds/symbols: $(FUZZ)/seeds $(RELINKED) $(RELINKED)-no-tables
	mkdir -p $@
	for file in $(filter $(TARGETS)/%,$^); do \
		strip -R .note.gnu.build-id -o $@/bare $$file || exit; \
		for options in -n -S -P -Al -fsysv; do \
			nm $$options $$file | sed 's/ large/ int a::b<c>(d) [clone .isra.0]/' | \
				cat - $@/bare >$@/$${file##*/}$$options; \
		done; \
		objcopy --only-keep-debug $$file $@/$${file##*/} && cat $@/bare >>$@/$${file##*/}; \
	done
