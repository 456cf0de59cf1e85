/* What the tests of call trees share: a tree from text, and a report of it as a user would ask. */
#pragma once

#include "profile/tree.h"
#include "report.h"
#include "report/presentation.h"

#define PROGRAM "/usr/bin/prog"
#define LIBC "/usr/lib/x86_64-linux-gnu/libc.so.6"
#define LIBZIP "/opt/lib/libzip.so.5.4.1"

/* The first letters of a name choose its module. */
static inline const char *module_of(const char *name)
{
	if (strncmp(name, "c_", 2) == 0)
		return LIBC;
	if (strncmp(name, "k_", 2) == 0)
		return "[kernel]";
	return strncmp(name, "z_", 2) == 0 || strncmp(name, "libzip", 6) == 0 ? LIBZIP : PROGRAM;
}

/* `stack` is `main;parse;read`. Threads from 20 on are another process's. */
static inline void add_stack(struct tree_builder *builder, int tid, const char *stack,
			     uint64_t first, uint64_t second)
{
	uint32_t task = tree_add_task(builder, tid < 20 ? 10 : 20, tid, "prog", "worker");
	uint32_t path = NO_PARENT;
	char *names = alloc_string(stack), *rest;

	for (char *name = strtok_r(names, ";", &rest); name; name = strtok_r(NULL, ";", &rest)) {
		const char *address = strstr(name, "+0x");
		uint32_t frame = tree_add_frame(builder, name, module_of(name),
						address ? strtoull(address + 1, NULL, 16) : 0);

		path = tree_add_path(builder, path, frame, task);
	}
	tree_add_values(builder, path, (uint64_t[]){ first, second });
	free(names);
}

static inline void start_samples(struct tree_builder *builder, struct profile *profile)
{
	profile->sampling.event = alloc_string("cpu-clock");
	profile->sampling.frequency_hz = 1000;
	tree_builder_open(builder, &profile->sampling.tree, (const char *[]){ "samples", "cpu-ns" },
			  2);
}

static inline void start_calls(struct tree_builder *builder, struct profile *profile)
{
	tree_builder_open(builder, &profile->calls, (const char *[]){ "calls", "wall-ns" }, 2);
}

/* What is missing from the profile follows the report, as `remark: ...`. */
static inline char *show(const struct profile *profile, struct output_options options)
{
	const struct format *format;
	struct presentation shown;
	struct text_buffer buffer;

	assert_int_equal(format_choose(options.format, NULL, &format), 0);
	assert_int_equal(presentation_open(&options, format, profile, &shown), 0);
	format->write(text_buffer_open(&buffer), &shown.profile, &shown.options);
	for (size_t i = 0; i < shown.remarks.count; i++)
		fprintf(buffer.stream, "remark: %s\n", shown.remarks.lines[i]);
	presentation_close(&shown);
	return text_buffer_close(&buffer);
}

#define SPECS(...)                                                                                 \
	(struct notes)                                                                             \
	{                                                                                          \
		(char **)(const char *[]){ __VA_ARGS__ },                                          \
			sizeof((const char *[]){ __VA_ARGS__ }) / sizeof(char *)                   \
	}

static inline void assert_fits(const char *text, size_t columns)
{
	char *copy = alloc_string(text), *rest;

	for (char *line = strtok_r(copy, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		if (text_width(line) > columns)
			fail_msg("wider than %zu: %s", columns, line);
	}
	free(copy);
}

static inline void assert_shows(const struct profile *profile, struct output_options options,
				const char *part)
{
	char *text = show(profile, options);

	assert_holds(text, part);
	/* Remarks go to standard error, and are no part of the table. */
	if (strstr(text, "\nremark: "))
		*strstr(text, "\nremark: ") = '\0';
	if (!options.format)
		assert_fits(text, USUAL_WIDTH);
	free(text);
}

static inline void assert_hides(const struct profile *profile, struct output_options options,
				const char *part)
{
	char *text = show(profile, options);

	assert_lacks(text, part);
	free(text);
}

#define ASSERT_HIDES(profile, part, ...)                                                           \
	assert_hides(profile, (struct output_options){ __VA_ARGS__ }, part)
#define ASSERT_SHOWS(profile, part, ...)                                                           \
	assert_shows(profile, (struct output_options){ __VA_ARGS__ }, part)

static inline void assert_refused(const struct profile *profile, struct output_options options,
				  const char *message)
{
	const struct format *format;
	struct presentation shown;
	struct messages messages;

	assert_int_equal(format_choose(options.format, NULL, &format), 0);
	messages_start(&messages);

	int error = presentation_open(&options, format, profile, &shown);

	presentation_close(&shown);
	assert_holds(messages_stop(&messages), message);
	assert_true(error < 0);
}

#define ASSERT_REFUSED(profile, message, ...)                                                      \
	assert_refused(profile, (struct output_options){ __VA_ARGS__ }, message)
