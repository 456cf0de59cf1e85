/* For the tests of the tracker: a process to follow (tests/targets/tracked.c), and a listener. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/system.h"
#include "target/tracker.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define PATIENCE_MS 30000
#define MAX_FOUND 8

static struct {
	int pid;
	FILE *commands, *answers;
	struct scope scope;
	struct tracker tracker;
	uint64_t start_ns;
	char events[1024]; /* a word for each; of like ones in a row, one */
	int found[MAX_FOUND];
	size_t found_count;
	size_t inspections; /* they come by the clock, and are not among the events */
	int listener_error;
} run;

/* Valid until the next call. */
static inline const char *built(const char *name)
{
	static char path[PATH_MAX];
	char *self = realpath("/proc/self/exe", NULL);

	*strrchr(self, '/') = '\0';
	snprintf(path, sizeof(path), "%s/../targets/%s", self, name);
	free(self);
	return path;
}

static inline long answer(void)
{
	char line[32];

	assert_non_null(fgets(line, sizeof(line), run.answers));
	return strtol(line, NULL, 10);
}

static inline long ask(const char *verb, const char *argument)
{
	fprintf(run.commands, "%s %s\n", verb, argument);
	fflush(run.commands);
	return answer();
}

static inline int start_process(void **state)
{
	int commands[2], answers[2];

	memset(&run, 0, sizeof(run));
	if (pipe2(commands, O_CLOEXEC) || pipe2(answers, O_CLOEXEC))
		return -1;
	run.pid = fork();
	if (run.pid == 0) {
		dup2(commands[0], STDIN_FILENO);
		dup2(answers[1], STDOUT_FILENO);
		_exit(execl(built("tracked"), "tracked", (char *)NULL));
	}
	close(commands[0]);
	close(answers[1]);
	run.commands = fdopen(commands[1], "w");
	run.answers = fdopen(answers[0], "r");
	return answer() == run.pid ? 0 : -1;
}

static inline int end_process(void **state)
{
	if (run.tracker.scope) {
		tracker_close(&run.tracker);
		scope_close(&run.scope);
	}
	fclose(run.commands);
	fclose(run.answers);
	waitpid(run.pid, NULL, 0);
	return 0;
}

#define TRACKED_TEST(test) cmocka_unit_test_setup_teardown(test, start_process, end_process)

static inline const char *word_for(const struct process_event *event)
{
	switch (event->type) {
	case PROCESS_FOUND:
		return "found ";
	case PROCESS_CODE:
		return !event->procfs ? "plan " : event->is_late ? "late-scan " : "scan ";
	case PROCESS_FILTER:
		return run.tracker.filter.count ? "filtered " : "unfiltered ";
	case PROCESS_FORKED:
		return "sweep ";
	case PROCESS_OVERWRITTEN:
		return "overwritten ";
	case PROCESS_HOOKS:
	case PROCESS_INSPECT:
		break;
	}
	return "? ";
}

static inline int listen_to(void *context, const struct process_event *event)
{
	static const char *last;
	const char *word = word_for(event);
	size_t length = strlen(run.events);

	if (event->type == PROCESS_INSPECT) {
		run.inspections++;
		return 0;
	}
	if (!length || strcmp(word, last) != 0)
		snprintf(run.events + length, sizeof(run.events) - length, "%s", word);
	last = word;
	if (event->type == PROCESS_FOUND && run.found_count < MAX_FOUND)
		run.found[run.found_count++] = event->pid;
	return run.listener_error;
}

/* Those since the last time. */
#define assert_events(expected)                                                                    \
	do {                                                                                       \
		run.events[*run.events ? strlen(run.events) - 1 : 0] = '\0';                       \
		assert_string_equal(run.events, expected);                                         \
		*run.events = '\0';                                                                \
	} while (0)

/* Attaches, as on a kernel with or without uprobe_multi links. */
static inline void track(struct tracker_options options, bool has_multi_links)
{
	options.listener = listen_to;
	assert_int_equal(scope_open(&(struct scope_options){ .pids = &run.pid, .pid_count = 1 },
				    NULL, &run.scope),
			 0);
	assert_int_equal(tracker_open(&options, &run.scope, &run.tracker), 0);
	run.tracker.features.uprobe_multi = has_multi_links;
	assert_int_equal(tracker_load(&run.tracker), 0);
	assert_int_equal(tracker_start(&run.tracker, false), 0);
	run.start_ns = run.tracker.now_ns;
}

/* Whether a final report would have a warning with these words. */
static inline bool warns(const char *words)
{
	struct profile profile = { .final = true };
	bool is_found = false;

	tracker_describe(&run.tracker, &profile);
	for (size_t i = 0; i < profile.warnings.count; i++)
		is_found |= strstr(profile.warnings.lines[i], words) != NULL;
	profile_free(&profile);
	return is_found;
}
