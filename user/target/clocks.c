#include "target/clocks.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "core/perf.h"
#include "core/perf_refusal.h"
#include "core/system.h"

/* What a hardware counter adds to a context switch, roughly. */
#define COUNTER_SWITCH_NS 1000
#define SHORTEST_RATE_SPAN_NS (10 * NS_PER_MS)

struct count {
	uint64_t value, running_ns;
};

double processes_cpu_ns(const int *pids, size_t count)
{
	double cpu_ns = 0;

	for (size_t i = 0; i < count; i++) {
		struct timespec time;
		clockid_t id;

		if (!clock_getcpuclockid(pids[i], &id) && !clock_gettime(id, &time))
			cpu_ns += (double)time.tv_sec * NS_PER_SECOND + (double)time.tv_nsec;
	}
	return cpu_ns;
}

static int open_event(int tid, uint32_t type, uint64_t config)
{
	struct perf_event_attr attribute = {
		.type = type,
		.config = config,
		.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};

	return perf_open(&attribute, tid, -1, -1, 0);
}

static void close_events(const struct thread_clock *clock)
{
	if (clock->tid && clock->clock_fd >= 0)
		close(clock->clock_fd);
	if (clock->tid && clock->instructions_fd >= 0)
		close(clock->instructions_fd);
}

void thread_clock_watch(struct thread_clock *clock, int tid)
{
	if (tid == clock->tid)
		return;
	close_events(clock);
	*clock = (struct thread_clock){ .tid = tid };
	if (!tid)
		return;
	clock->clock_fd = open_event(tid, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	clock->instructions_fd = open_event(tid, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
	clock->first = clock->last = thread_schedstat(tid);
	clock->last_at_ns = monotonic_ns();
}

void thread_clock_limit(struct thread_clock *clock, double share)
{
	uint64_t span_ns = monotonic_ns() - clock->last_at_ns;

	if (!clock->tid || span_ns < SHORTEST_RATE_SPAN_NS)
		return;
	struct schedstat now = thread_schedstat(clock->tid);

	if (!now.runtime_ns)
		return;
	double cost_ns = (double)(now.switches - clock->last.switches) *
			 (PERF_SWITCH_NS + (clock->instructions_fd >= 0 ? COUNTER_SWITCH_NS : 0));

	clock->last = now;
	clock->last_at_ns += span_ns;
	if (clock->clock_fd < 0 || cost_ns <= share * (double)span_ns)
		return;
	clock->spared = thread_clock_read(clock);
	clock->has_spared_events = true;
	close_events(clock);
	clock->clock_fd = clock->instructions_fd = -1;
}

const char *thread_clock_refusal(void)
{
	int fd = open_event(0, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);

	if (fd < 0)
		return perf_refusal(fd, PERF_NEED_SELF);
	close(fd);
	return NULL;
}

static struct count read_count(int fd)
{
	struct count count;

	return fd >= 0 && read(fd, &count, sizeof(count)) == sizeof(count) ? count
									   : (struct count){ 0 };
}

static struct thread_usage read_without_events(const struct thread_clock *clock)
{
	struct schedstat now = thread_schedstat(clock->tid);
	struct thread_usage usage = clock->spared;

	usage.has_ended = !now.runtime_ns;
	now = usage.has_ended ? clock->last : now;
	usage.runtime_ns = (double)(now.runtime_ns - clock->first.runtime_ns);
	usage.run_queue_ns = (double)(now.run_queue_ns - clock->first.run_queue_ns);
	usage.cpu_ns += usage.runtime_ns - clock->spared.runtime_ns;
	usage.uncounted_ns += usage.runtime_ns - clock->spared.runtime_ns;
	return usage;
}

struct thread_usage thread_clock_read(const struct thread_clock *clock)
{
	if (clock->has_spared_events)
		return read_without_events(clock);
	if (!clock->tid || clock->clock_fd < 0)
		return (struct thread_usage){ 0 };
	struct count time = read_count(clock->clock_fd);
	struct count instructions = read_count(clock->instructions_fd);
	struct schedstat now = thread_schedstat(clock->tid);

	return (struct thread_usage){
		.cpu_ns = (double)time.running_ns,
		.run_queue_ns = (double)now.run_queue_ns - (double)clock->first.run_queue_ns,
		.runtime_ns = (double)now.runtime_ns - (double)clock->first.runtime_ns,
		.instructions = (double)instructions.value,
		.uncounted_ns = (double)time.running_ns - (double)instructions.running_ns,
		.has_ended = kill(clock->tid, 0) && errno == ESRCH,
	};
}

struct schedstat thread_schedstat(int tid)
{
	char *line = system_line("", "/proc/%d/task/%d/schedstat", tid, tid), *after = line;
	struct schedstat times = { 0 };

	if (line) {
		times.runtime_ns = strtoull(line, &after, 10);
		times.run_queue_ns = strtoull(after, &after, 10);
		times.switches = strtoull(after, NULL, 10);
	}
	free(line);
	return times;
}
