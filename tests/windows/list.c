/*
 * usage: windows-list exits|all FILE
 *
 * Prints "window SITE START END HOP" or "refused SITE FUNCTION REASON" for the entry and the exits
 * of each function, or for each of its instructions. The last line is "fit FUNCTIONS of FUNCTIONS".
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "code/window.h"
#include "functions.h"

static bool print_window(const struct body *body, uint64_t vaddr)
{
	struct window window;
	const char *why = window_find(body->code, body, vaddr, &window);

	if (why)
		printf("refused %" PRIx64 " %" PRIx64 " %s\n", vaddr, body->start, why);
	else
		printf("window %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 "\n", vaddr,
		       window.start, window.end, window.hop);
	return !why;
}

static bool print_exits(const struct body *body)
{
	bool fits = print_window(body, body->start);

	for (size_t i = 0; i < body->transfer_count; i++) {
		enum transfer_kind kind = body->transfers[i].kind;

		if (kind != TRANSFER_CALL && kind != TRANSFER_SP_LOAD &&
		    (kind != TRANSFER_TABLE || body->table_may_loop))
			fits &= print_window(body, body->transfers[i].from);
	}
	return fits;
}

static bool print_all(const struct body *body)
{
	struct insn insn;
	bool fits = true;

	for (uint64_t at = body->start; at < body->end && code_decode(body->code, NULL, at, &insn);
	     at += insn.length)
		fits &= print_window(body, at);
	return fits;
}

static bool is_called(struct code *code, uint64_t start)
{
	struct extent extent;

	return image_extent_at(code->image, start, &extent) &&
	       !extent_is_cold(code->image, &extent) && !image_is_mid_frame(code->image, start);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: windows-list exits|all FILE");
	bool wants_all = strcmp(argv[1], "all") == 0;
	struct code *code = open_code(argv[2]);
	size_t count, functions = 0, fitting = 0;
	uint64_t *starts = function_starts(code, &count);

	for (size_t i = 0; i < count; i++) {
		if (!wants_all && !is_called(code, starts[i]))
			continue;
		functions++;
		fitting += (wants_all ? print_all : print_exits)(code_body(code, starts[i]));
	}
	printf("fit %zu of %zu\n", fitting, functions);
	free(starts);
	return 0;
}
