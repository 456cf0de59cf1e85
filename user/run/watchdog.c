#include "run/watchdog.h"

#include <sched.h>
#include <signal.h>
#include <sys/resource.h>

#include "core/system.h"

#define PATIENCE_NS (50 * NS_PER_MS)
/* Not a real-time policy, under which writing a large report would keep the target off a CPU. */
#define URGENT_NICE (-15)

static void defer(struct watchdog *watchdog)
{
	timer_settime(watchdog->timer, 0,
		      &(struct itimerspec){ .it_value = timespec_from_ns(PATIENCE_NS) }, NULL);
}

/*
 * The timer runs out only while the whole process is stopped. A periodic one would not do: a stop
 * discards a SIGCONT that is pending, and its timer then never runs again.
 */
static void *keep_deferring(void *argument)
{
	struct watchdog *watchdog = argument;
	struct timespec at;

	do {
		defer(watchdog);
		at = timespec_from_ns(monotonic_ns() + PATIENCE_NS / 2);
	} while (sem_clockwait(&watchdog->must_end, CLOCK_MONOTONIC, &at));
	return NULL;
}

static bool is_background(int policy)
{
	return policy == SCHED_IDLE || policy == SCHED_BATCH;
}

/* The priority is the calling thread's. Without CAP_SYS_NICE, it stays as it is. */
static void start(struct watchdog *watchdog)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };

	watchdog->is_on = !timer_create(CLOCK_MONOTONIC, &event, &watchdog->timer);
	if (!watchdog->is_on)
		return;
	watchdog->policy = sched_getscheduler(0);
	watchdog->nice = getpriority(PRIO_PROCESS, 0);
	if (is_background(watchdog->policy))
		sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 });
	if (watchdog->nice > URGENT_NICE)
		setpriority(PRIO_PROCESS, 0, URGENT_NICE);
	defer(watchdog);
	sem_init(&watchdog->must_end, 0, 0);
	watchdog->has_thread = !pthread_create(&watchdog->thread, NULL, keep_deferring, watchdog);
}

static void stop(struct watchdog *watchdog)
{
	sem_post(&watchdog->must_end);
	if (watchdog->has_thread)
		pthread_join(watchdog->thread, NULL);
	sem_destroy(&watchdog->must_end);
	timer_delete(watchdog->timer);
	setpriority(PRIO_PROCESS, 0, watchdog->nice);
	if (is_background(watchdog->policy))
		sched_setscheduler(0, watchdog->policy, &(struct sched_param){ 0 });
	watchdog->is_on = false;
}

void watchdog_switch(struct watchdog *watchdog, bool on)
{
	if (on && !watchdog->is_on)
		start(watchdog);
	else if (!on && watchdog->is_on)
		stop(watchdog);
}
