/* The process's start, forks and end. */
#include <errno.h>
#include <pthread.h>

#include "core/system.h"
#include "lib/counting.h"

/* It starts set, so that a region in an early constructor gets here too. */
int pmbpf_may_count_ = 1;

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

static void set_up(void)
{
	settings.is_on =
		settings_read() && threads_start() && !pthread_atfork(NULL, NULL, restart_in_child);
	if (settings.is_on)
		start_clocks();
	else
		__atomic_store_n(&pmbpf_may_count_, 0, __ATOMIC_RELAXED);
}

bool process_counts(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int saved_errno = errno;

	pthread_once(&once, set_up);
	errno = saved_errno;
	return settings.is_on;
}

/* With this priority, they run before and after the program's own. */
__attribute__((constructor(101))) static void start(void)
{
	process_counts();
}

__attribute__((destructor(101))) static void finish(void)
{
	int saved_errno = errno;

	if (settings.is_on && *settings.output)
		save_profile();
	if (settings.is_on)
		threads_stop();
	errno = saved_errno;
}
