/* What an image says of a file's code, for both machines, and which files it refuses. */
#include <elf.h>

#include "symbols.h"
#include "symbols/elf/bytes.h"

/* Clears e_shoff, e_shnum and e_shstrndx. */
#define DROP_SECTIONS(path)                                                                        \
	"dd if=/dev/zero of=" path " bs=1 seek=40 count=8 conv=notrunc status=none && "            \
	"dd if=/dev/zero of=" path " bs=1 seek=60 count=4 conv=notrunc status=none"

static void for_both_machines(void (*check)(struct image *))
{
	static const char *const targets[] = { "x86_64", "aarch64" };

	need("clang");
	need("ld.lld");
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
		sh("clang --target=%s-linux-gnu -c -o layout.o $FIXTURES/layout.S && "
		   "ld.lld -shared --eh-frame-hdr --hash-style=gnu -o layout layout.o && "
		   "cp layout headless && " DROP_SECTIONS("headless"),
		   targets[i]);

		struct image *image = open_image("layout");
		assert_int_equal(image_info(image)->machine, i ? EM_AARCH64 : EM_X86_64);
		check(image);
		image_close(image);
	}
}

static uint64_t label(const char *name)
{
	return address_of("layout", name);
}

static uint64_t hex(const char *text)
{
	assert_string_not_equal(text, "");
	return strtoull(text, NULL, 16);
}

static uint64_t section_address(const char *path, const char *name)
{
	return hex(sh("readelf -SW %s | sed 's/.*] //' | awk '$1 == \"%s\" { print $3 }'", path,
		      name));
}

static uint64_t relocation_address(const char *path, const char *pattern)
{
	return hex(sh("readelf -rW %s | grep '%s'", path, pattern));
}

static void assert_extent(struct image *image, uint64_t vaddr, const char *start, const char *end,
			  bool has_unwind_info)
{
	struct extent extent;

	assert_true(image_extent_at(image, vaddr, &extent));
	assert_int_equal(extent.start, label(start));
	assert_int_equal(extent.end, label(end));
	assert_int_equal(extent.has_unwind_info, has_unwind_info);
}

static void check_extents(struct image *image)
{
	assert_extent(image, label("sized_end") - 1, "sized", "sized_end", true);
	assert_extent(image, label("unsized"), "unsized", "unsized_end", true);
	assert_extent(image, label("bare") + 1, "bare", "outer", false);
	assert_extent(image, label("inner"), "inner", "after_inner", false);
	assert_extent(image, label("after_inner"), "outer", "piece", false);
	assert_false(image_extent_at(image, label("unsized_end"), &(struct extent){ 0 }));
	assert_non_null(image_find(image, "untyped", NULL));
	assert_null(image_find(image, "table", NULL));
}

static void bounds_come_from_sizes_then_unwind_entries_then_neighbours(void **state)
{
	for_both_machines(check_extents);
}

static void check_frames(struct image *image)
{
	assert_false(image_is_mid_frame(image, label("sized")));
	assert_false(image_is_mid_frame(image, label("bare")));
	assert_true(image_is_mid_frame(image, label("sized_body")));
	assert_true(image_is_mid_frame(image, label("piece")));
	assert_true(image_is_mid_frame(image, label("outermost")));
	assert_true(image_is_mid_frame(image, label("trampoline")));
}

static void code_that_is_not_called_is_known_by_its_frame(void **state)
{
	for_both_machines(check_frames);
}

static void check_slots(struct image *image)
{
	const struct slot *named = image_slot_at(image, relocation_address("layout", "JUMP_SLOT"));
	const struct slot *ifunc = image_slot_at(image, relocation_address("layout", "IRELATIVE"));

	assert_non_null(named);
	assert_string_equal(named->name, "imported");
	assert_null(image_slot_at(image, named->vaddr + 1));
	assert_non_null(ifunc);
	assert_true(ifunc->is_ifunc);
	assert_int_equal(ifunc->target_vaddr, label("chosen"));
	assert_true(image_imports(image, "imported"));
	assert_false(image_imports(image, "sized"));
	assert_true(image_is_plt(image, section_address("layout", ".iplt")));
	assert_false(image_is_plt(image, label("sized")));
}

static void slots_name_their_symbol_or_their_resolver(void **state)
{
	for_both_machines(check_slots);
}

static void check_without_sections(struct image *with_sections)
{
	struct image *image = open_image("headless");
	struct extent extent;

	assert_int_equal(image_find(image, "outer", NULL)->vaddr, label("outer"));
	assert_true(image_extent_at(image, label("piece"), &extent));
	assert_int_equal(extent.start, label("piece"));
	assert_int_equal(extent.end, label("outermost"));
	check_frames(image);
	check_slots(image);
	image_close(image);
}

static void a_file_needs_no_section_headers(void **state)
{
	for_both_machines(check_without_sections);
}

static void addresses_lead_to_file_offsets_and_bytes(void **state)
{
	sh(BUILD_NAMES " -no-pie -o fixed");

	struct image *image = open_image("fixed");
	uint64_t start = address_of("fixed", "main"), offset, vaddr;

	assert_true(image_file_offset(image, start, &offset));
	assert_int_equal(offset,
			 hex(sh("objdump -dF fixed | sed -n 's/^0.* <main> (File Offset: //p'")));
	assert_int_equal(*image_bytes(image, start).data,
			 hex(sh("od -An -tx1 -N1 -j%llu fixed", (unsigned long long)offset)));
	assert_null(image_bytes(image, 1).data);
	assert_true(image_find_object(image, "seen", &vaddr));
	assert_int_equal(vaddr, address_of("fixed", "seen"));
	assert_false(image_is_code(image, vaddr));
	image_close(image);
}

static void an_import_whose_address_is_taken_stays_an_import(void **state)
{
	sh("echo '#include <stdio.h>\nvoid *volatile p; int main(void) { p = puts; }' | "
	   "gcc -fno-pie -no-pie -o taken -xc -");

	struct image *image = open_image("taken");
	assert_true(image_imports(image, "puts"));
	assert_null(image_find(image, "puts", NULL));
	image_close(image);
}

static void a_static_program_has_stubs_slots_and_bounds(void **state)
{
	sh(BUILD_NAMES " -static -o static && strip -o static-bare static");

	struct image *image = open_image("static-bare");
	uint64_t step = address_of("static", "step");
	struct extent extent;

	assert_true(image_info(image)->is_program);
	assert_null(image_info(image)->interpreter);
	assert_true(image_slot_at(image, relocation_address("static", "IRELATIV"))->is_ifunc);
	assert_true(image_is_plt(image, section_address("static", ".plt")));
	assert_true(image_extent_at(image, step + 1, &extent));
	assert_int_equal(extent.start, step);
	image_close(image);
}

static void a_call_through_the_table_to_the_same_file_has_a_slot(void **state)
{
#ifndef __x86_64__
	print_message("the fixture is x86-64 assembly\n");
	skip();
#endif
	static const char *const flags[] = { "-pie", "-pie -Wl,-z,pack-relative-relocs",
					     "-no-pie" };

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		sh("echo '.globl _start, f; _start: call *f@GOTPCREL(%%rip); f: ret' | gcc "
		   "-nostdlib "
		   "-Wa,-mrelax-relocations=no %s -o got -xassembler -",
		   flags[i]);

		struct image *image = open_image("got");
		const struct slot *slot = image_slot_at(image, section_address("got", ".got"));

		assert_non_null(slot);
		assert_int_equal(slot->target_vaddr, address_of("got", "f"));
		image_close(image);
	}
}

static enum handlers handlers_of(const char *body, bool has_landing_pads)
{
	sh("echo 'void g(); struct S { ~S(); }; extern \"C\" void f() { %s }' | "
	   "g++ -O2 -shared -fPIC -o handlers.so -xc++ -",
	   body);

	struct image *image = open_image("handlers.so");
	enum handlers handlers = image_handlers(image);
	struct extent extent;

	assert_true(image_extent_at(image, address_of("handlers.so", "f"), &extent));
	assert_int_equal(extent.has_landing_pads, has_landing_pads);
	assert_false(image_info(image)->is_program);
	assert_false(image_info(image)->is_rust || image_info(image)->is_go);
	image_close(image);
	return handlers;
}

static void catching_is_told_from_cleaning_up(void **state)
{
	need("g++");
	assert_int_equal(handlers_of("g();", false), HANDLERS_NONE);
	assert_int_equal(handlers_of("S s; g();", true), HANDLERS_CLEANUP);
	assert_int_equal(handlers_of("try { g(); } catch (...) {}", true), HANDLERS_CATCH);
}

static void assert_refused(const char *command, const char *reason)
{
	struct image *image;
	char *why;

	sh("rm -rf bad; %s", command);
	assert_true(image_open(open("bad", O_RDONLY | O_NONBLOCK), "bad", -1, &image, &why) < 0);
	assert_contains(why, reason);
	free(why);
}

#define PATCHED(offset, byte)                                                                      \
	"cp prog bad; printf '" byte "' | dd of=bad bs=1 seek=" #offset " conv=notrunc "           \
	"status=none"

static void unusable_files_are_refused_with_the_reason(void **state)
{
	sh(BUILD_NAMES " -o prog");
	assert_refused("touch bad", "not an ELF file");
	assert_refused("echo '#!/bin/sh' >bad", "not an ELF file");
	assert_refused("mkfifo bad", "not a regular file");
	assert_refused("head -c 40 prog >bad", "truncated");
	assert_refused("head -c 3000 prog >bad", "truncated");
	assert_refused("gcc -c -o bad $FIXTURES/twin.c", "object file");
	assert_refused("objcopy --only-keep-debug prog bad", "only debug information");
	assert_refused(PATCHED(4, "\\1"), "32-bit");
	assert_refused(PATCHED(16, "\\4"), "core dump");
	assert_refused(PATCHED(18, "\\363"), "another machine");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bounds_come_from_sizes_then_unwind_entries_then_neighbours),
		cmocka_unit_test(code_that_is_not_called_is_known_by_its_frame),
		cmocka_unit_test(slots_name_their_symbol_or_their_resolver),
		cmocka_unit_test(a_file_needs_no_section_headers),
		cmocka_unit_test(addresses_lead_to_file_offsets_and_bytes),
		cmocka_unit_test(an_import_whose_address_is_taken_stays_an_import),
		cmocka_unit_test(a_static_program_has_stubs_slots_and_bounds),
		cmocka_unit_test(a_call_through_the_table_to_the_same_file_has_a_slot),
		cmocka_unit_test(catching_is_told_from_cleaning_up),
		cmocka_unit_test(unusable_files_are_refused_with_the_reason),
	};

	return cmocka_run_group_tests(tests, enter_scratch_folder, remove_scratch_folder);
}
