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

void thread_clock_watch(struct thread_clock *clock, int tid)
{
	if (tid == clock->tid)
		return;
	if (clock->tid && clock->clock_fd >= 0)
		close(clock->clock_fd);
	if (clock->tid && clock->instructions_fd >= 0)
		close(clock->instructions_fd);
	clock->tid = tid;
	if (!tid)
		return;
	clock->clock_fd = open_event(tid, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	clock->instructions_fd = open_event(tid, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
	clock->first = thread_schedstat(tid);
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

struct thread_usage thread_clock_read(const struct thread_clock *clock)
{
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
		times.run_queue_ns = strtoull(after, NULL, 10);
	}
	free(line);
	return times;
}
