/* What the tests of profiles and reports share: making a profile, and looking at its views. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "core/alloc.h"
#include "core/stats.h"
#include "core/text.h"
#include "report/format.h"

#define FIXTURE "tests/fixtures/profile-v1.json"
#define NO_PMU "this machine exposes no hardware counters"

enum {
	WALL,
	CPU,
	OFF_CPU,
	FIRST_REQUESTED
};

/* `requested` is a list of events with commas; a leading `-` marks one that was not measured. */
static inline struct profile make_profile(const char *requested)
{
	struct profile profile = { .final = true, .elapsed_ns = 2000000000, .pid = 42 };
	char *names = alloc_printf("wall-ns,cpu-ns,off-cpu-ns,%s", requested), *rest;

	*ARRAY_APPEND(profile.command, profile.command_count) = alloc_string("./prog");
	for (char *name = strtok_r(names, ",", &rest); name; name = strtok_r(NULL, ",", &rest)) {
		struct profile_event *event = ARRAY_APPEND(profile.events, profile.event_count);

		event->name = alloc_string(name + (*name == '-'));
		event->reason = *name == '-' ? alloc_string(NO_PMU) : NULL;
	}
	free(names);
	return profile;
}

/* The result is valid until the next function is added, as a thread is until the next thread. */
static inline struct profile_function *add_function(struct profile *profile, const char *name)
{
	struct profile_function *function =
		ARRAY_APPEND(profile->functions, profile->function_count);

	function->name = alloc_string(name);
	function->module = alloc_string("/opt/prog");
	function->tally.counters = alloc_zeroed(profile->event_count, sizeof(struct stats));
	return function;
}

static inline struct tally *add_thread(const struct profile *profile,
				       struct profile_function *function, int tid)
{
	struct profile_thread *thread = ARRAY_APPEND(function->threads, function->thread_count);

	thread->tid = tid;
	thread->name = alloc_string("worker");
	thread->tally.counters = alloc_zeroed(profile->event_count, sizeof(struct stats));
	return &thread->tally;
}

/* One returned call, with a value for each event in turn; the rest are zero. */
#define ADD_CALL(profile, tally, ...) add_call(profile, tally, (uint64_t[24]){ __VA_ARGS__ })

static inline void add_call(const struct profile *profile, struct tally *tally,
			    const uint64_t *values)
{
	tally->calls++;
	tally->returned++;
	for (size_t i = 0; i < profile->event_count; i++)
		stats_add(&tally->counters[i], values[i]);
}

static inline char *render(const char *format_name, const struct profile *profile)
{
	const struct format *format;
	struct text_buffer buffer;

	assert_int_equal(format_choose(format_name, NULL, &format), 0);
	format->write(text_buffer_open(&buffer), profile,
		      &(struct view_options){ .per_thread = true, .width = USUAL_WIDTH });
	return text_buffer_close(&buffer);
}

static inline char *read_file(const char *path)
{
	FILE *in = fopen(path, "re");
	struct text_buffer buffer;

	assert_non_null(in);
	text_buffer_open(&buffer);
	for (int byte; (byte = fgetc(in)) != EOF;)
		fputc(byte, buffer.stream);
	fclose(in);
	return text_buffer_close(&buffer);
}

static inline size_t count_matches(const char *text, const char *part)
{
	size_t count = 0;

	for (const char *at = text; (at = strstr(at, part)); at++)
		count++;
	return count;
}

/* Any run of spaces in `text` counts as one, so that a test need not know the columns' widths. */
static inline void assert_holds(const char *text, const char *part)
{
	char *squeezed = alloc_string(text), *end = squeezed;

	for (const char *at = text; *at; at++) {
		if (*at != ' ' || (end > squeezed && end[-1] != ' ' && end[-1] != '\n'))
			*end++ = *at;
	}
	*end = '\0';

	bool found = strstr(squeezed, part) != NULL;

	free(squeezed);
	if (!found)
		fail_msg("no \"%s\" in:\n%s", part, text);
}

static inline void assert_lacks(const char *text, const char *part)
{
	if (strstr(text, part))
		fail_msg("\"%s\" in:\n%s", part, text);
}

/* Takes what the product says on standard error. */
struct messages {
	FILE *file;
	int saved_fd;
	char text[1024];
};

static inline void messages_start(struct messages *messages)
{
	*messages = (struct messages){ .file = tmpfile(), .saved_fd = dup(STDERR_FILENO) };
	dup2(fileno(messages->file), STDERR_FILENO);
}

static inline const char *messages_stop(struct messages *messages)
{
	dup2(messages->saved_fd, STDERR_FILENO);
	close(messages->saved_fd);
	assert_true(pread(fileno(messages->file), messages->text, sizeof(messages->text) - 1, 0) >=
		    0);
	fclose(messages->file);
	return messages->text;
}
