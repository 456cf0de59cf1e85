/* libFuzzer's entry to the planner. Seed it with small programs and libraries for both machines. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "code/markers.h"
#include "code/plan.h"
#include "code/trampoline.h"
#include "core/alloc.h"

#define MAX_FUNCTIONS 100
#define MAX_WINDOWS 64

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool promise)
{
	if (!promise)
		abort();
}

static void check_sites(const struct plan *plan, const uint8_t *file, size_t file_size)
{
	for (size_t i = 0; i < plan->count; i++) {
		const struct plan_site *site = &plan->sites[i];

		require(site->file_offset < file_size);
		require(!i || site->file_offset > site[-1].file_offset);
		/* A uretprobe overwrites the word at the stack pointer. */
		require(!(site->site.roles & ROLE_URETPROBE) || !site->site.frame_bytes);
		if (site->site.roles & (ROLE_REGION_BEGIN | ROLE_REGION_END)) {
			const struct architecture *architecture = site->code->architecture;

			require(architecture->no_op_size <= file_size - site->file_offset);
			require(memcmp(file + site->file_offset, architecture->no_op,
				       architecture->no_op_size) == 0);
		}
	}
}

static void check_windows(struct code *code, const struct body *body)
{
	struct window windows[MAX_WINDOWS];
	struct trampoline trampoline;
	size_t count = 0;

	for (uint64_t at = body->start; at < body->end && at - body->start < MAX_WINDOWS; at++)
		count += !window_find(code, body, at, &windows[count]);
	count = windows_merge(windows, count);
	for (const struct window *window = windows; window < windows + count; window++) {
		struct trampoline_request request = { code, window, 0, window->start & ~15ULL,
						      window->start };
		uint64_t size = window->end - window->start;

		require(size <= MAX_WINDOW_BYTES && window->hooks &&
			!(window->hooks >> (size - 1) >> 1));
		require(window == windows || window->start >= window[-1].end);
		for (size_t i = 0; window->hop && i < count; i++)
			require(windows[i].end <= window->hop ||
				windows[i].start >= window->hop + MAX_HOP_BYTES);
		if (!trampoline_write(&request, &trampoline))
			continue;
		for (uint64_t at = 0; at < size; at++)
			require(!(window->hooks >> at & 1) || trampoline.offsets[at] >= 0);
	}
}

static void plan_everything(struct image *image, const uint8_t *file, size_t file_size)
{
	struct code *code = code_new(image);
	struct program program = { &code, 1 };
	struct plan_function functions[2 * MAX_FUNCTIONS];
	const struct regions *regions = markers_regions(code);
	size_t symbol_count;
	const struct symbol *symbols = image_symbols(image, &symbol_count);
	struct planner planner = { 0 };

	symbol_count = MIN(symbol_count, MAX_FUNCTIONS);

	size_t count = symbol_count + MIN(regions->count, MAX_FUNCTIONS);

	for (int exit = EXIT_AUTO; exit <= EXIT_RETURN_SITE; exit++) {
		struct plan_options options = { .exit = (enum exit_mode)exit };
		struct plan plan;

		for (size_t i = 0; i < symbol_count; i++)
			functions[i] = (struct plan_function){ .code = code,
							       .vaddr = symbols[i].vaddr,
							       .id = (uint32_t)i,
							       .is_ifunc = symbols[i].is_ifunc };
		for (size_t i = symbol_count; i < count; i++)
			functions[i] = (struct plan_function){
				.code = code,
				.id = (uint32_t)i,
				.region = &regions->items[i - symbol_count],
			};
		plan_make(&program, &options, &planner, functions, count, &plan);
		check_sites(&plan, file, file_size);
		for (size_t i = 0; i < count; i++) {
			require(functions[i].is_planned != (functions[i].refusal != NULL));
			free(functions[i].returns);
		}
		plan_free(&plan);
	}
	for (size_t i = 0; i < symbol_count; i++)
		check_windows(code, code_body(code, symbols[i].vaddr));
	code_free(code);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = memfd_create("input", 0);
	struct image *image;
	char *why;

	require(fd >= 0 && write(fd, data, size) == (ssize_t)size);
	if (image_open(fd, "/nonexistent/input", -1, &image, &why) == 0) {
		plan_everything(image, data, size);
		image_close(image);
	}
	free(why);
	return 0;
}
