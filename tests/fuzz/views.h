/* Tries each kind of view on a profile, as `pmbpf report` would. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/text.h"
#include "report/presentation.h"

static inline void check_lines(char *text, size_t columns)
{
	char *rest;

	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		if (text_width(line) > columns || strchr(line, '\033'))
			abort();
	}
}

static inline void check_view(const struct profile *profile, const struct output_options *request)
{
	const size_t width = LEAST_WIDTH + profile->elapsed_ns % 141;
	const struct format *format;
	struct presentation shown;
	struct text_buffer report;

	if (format_choose(request->format, NULL, &format) != 0)
		abort();
	if (presentation_open(request, format, profile, &shown) == 0) {
		shown.options.width = width;
		format->write(text_buffer_open(&report), &shown.profile, &shown.options);
		text_buffer_close(&report);
		if (!format->is_binary)
			check_lines(report.text, format->for_people ? width : SIZE_MAX);
		free(report.text);
	}
	presentation_close(&shown);
}

static inline void check_views(const struct profile *profile)
{
	char *specs[] = { (char *)"*a*", (char *)"libc" };
	const struct notes function = { &specs[0], 1 }, library = { &specs[1], 1 };
	const struct output_options requests[] = {
		{ .view.histogram = "" },
		{ .per_thread = true, .view.columns = "all" },
		{ .view = { .by = "module", .hide = library } },
		{ .view = { .by = "thread", .data = "sampled" } },
		{ .view = { .view = "top-down", .charge = function } },
		{ .view = { .view = "bottom-up", .by = "process" } },
		{ .format = "csv", .view = { .view = "top-down", .by = "module" } },
		{ .format = "csv", .view = { .by = "thread", .focus = function } },
		{ .format = "folded", .view = { .view = "bottom-up", .charge_system = true } },
		{ .format = "pprof" },
		{ .view = { .by = "line" } },
		{ .view = { .by = "line", .view = "top-down", .shows_inlined = true } },
		{ .view = { .by = "cmdline", .event = "off-cpu-ns" } },
		{ .view = { .annotate = "*", .charge = library } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		check_view(profile, &requests[i]);
}
