#include "run/watchdog.h"

#include <sched.h>
#include <signal.h>
#include <sys/resource.h>

#include "core/system.h"

#define PATIENCE_NS (50 * NS_PER_MS)
/* Not a real-time policy, under which writing a large report would keep the target off a CPU. */
#define URGENT_NICE (-15)

/* The priority is the calling thread's. Without CAP_SYS_NICE, it stays as it is. */
static void start(struct watchdog *watchdog)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };

	watchdog->is_on = !timer_create(CLOCK_MONOTONIC, &event, &watchdog->timer);
	if (!watchdog->is_on)
		return;
	watchdog->policy = sched_getscheduler(0);
	watchdog->nice = getpriority(PRIO_PROCESS, 0);
	if (watchdog->policy == SCHED_IDLE || watchdog->policy == SCHED_BATCH)
		sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 });
	if (watchdog->nice > URGENT_NICE)
		setpriority(PRIO_PROCESS, 0, URGENT_NICE);
}

static void stop(struct watchdog *watchdog)
{
	timer_delete(watchdog->timer);
	setpriority(PRIO_PROCESS, 0, watchdog->nice);
	if (watchdog->policy == SCHED_IDLE || watchdog->policy == SCHED_BATCH)
		sched_setscheduler(0, watchdog->policy, &(struct sched_param){ 0 });
	watchdog->is_on = false;
}

void watchdog_set(struct watchdog *watchdog, uint64_t deadline_ns)
{
	struct itimerspec times = { timespec_from_ns(PATIENCE_NS),
				    timespec_from_ns(deadline_ns + PATIENCE_NS) };

	if (deadline_ns && !watchdog->is_on)
		start(watchdog);
	if (watchdog->is_on && deadline_ns)
		timer_settime(watchdog->timer, TIMER_ABSTIME, &times, NULL);
	else if (watchdog->is_on)
		stop(watchdog);
}
