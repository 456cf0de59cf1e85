/* What the environment asks for, and the process's start, forks and end. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>
#include <unistd.h>

#include "core/system.h"
#include "lib/counting.h"
#include "lib/perf.h"

/* It starts set, so that a region in an early constructor gets here too. */
int pmbpf_may_count_ = 1;
struct settings settings;

/* 0 for off. */
static unsigned long level_of(const char *text)
{
	static const char *const words[] = { "y", "yes", "true", "on" };

	if (!text)
		return 0;
	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++) {
		if (strcasecmp(text, words[i]) == 0)
			return 1;
	}
	return text[strspn(text, "0123456789")] ? 0 : strtoul(text, NULL, 10);
}

/* The program may change its folder before it ends. */
static void keep_output(const char *path)
{
	char *output = settings.output;
	size_t size = sizeof(settings.output);

	if (!path || !*path)
		return;
	if (*path != '/' && getcwd(output, size - 1))
		strcat(output, "/");
	else
		*output = '\0';
	strncat(output, path, size - strlen(output) - 1);
}

static void start_clocks(void)
{
	settings.start_ns = monotonic_ns();
	settings.start_ticks = read_time_stamp();
}

static void restart_in_child(void)
{
	int saved_errno = errno;

	settings.is_forked = true;
	start_clocks();
	regions_clear_counts();
	threads_restart();
	errno = saved_errno;
}

static void choose_clock(void)
{
	struct cycles cycles;

	settings.cycles_error = cycles_open(&cycles);
	cycles_close(&cycles);
	settings.counts_cycles = !settings.cycles_error;
}

static void read_environment(void)
{
	/* A set-user-ID program writes no file for whoever starts it, and shows no timings. */
	unsigned long level = level_of(secure_getenv("CYCLE_COUNTERS_"));

	settings.is_on = level && threads_start() && !pthread_atfork(NULL, NULL, restart_in_child);
	if (!settings.is_on) {
		__atomic_store_n(&pmbpf_may_count_, 0, __ATOMIC_RELAXED);
		return;
	}
	choose_clock();
	settings.last_calls = level > 1 ? MIN(level, MAX_LAST_CALLS) : 0;
	keep_output(secure_getenv("PMBPF_OUTPUT"));
	start_clocks();
}

bool settings_read(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int saved_errno = errno;

	pthread_once(&once, read_environment);
	errno = saved_errno;
	return settings.is_on;
}

const char *settings_event_name(void)
{
	return settings.counts_cycles ? "cycles" : "wall-tsc";
}

/* With this priority, they run before and after the program's own. */
__attribute__((constructor(101))) static void start(void)
{
	settings_read();
}

__attribute__((destructor(101))) static void finish(void)
{
	int saved_errno = errno;

	if (*settings.output)
		save_profile();
	if (settings.is_on)
		threads_stop();
	errno = saved_errno;
}
