#include "engine/uprobe/progress.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/perf.h"
#include "core/system.h"

struct progress {
	int tid;
	int clock_fd, instructions_fd;
};

static int open_event(int tid, uint32_t type, uint64_t config, uint64_t period)
{
	struct perf_event_attr attribute = {
		.type = type,
		.config = config,
		.sample_period = period,
		.sample_type = PERF_SAMPLE_IP,
		.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};

	return perf_open(&attribute, tid, -1, -1, 0);
}

int progress_open_clock(int tid, uint64_t period_ns)
{
	return open_event(tid, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, period_ns);
}

struct progress *progress_open(int tid)
{
	int clock_fd = progress_open_clock(tid, 0);

	if (clock_fd < 0)
		return NULL;
	struct progress *progress = alloc_zeroed(1, sizeof(*progress));
	progress->tid = tid;
	progress->clock_fd = clock_fd;
	progress->instructions_fd =
		open_event(tid, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 0);
	return progress;
}

void progress_close(struct progress *progress)
{
	if (!progress)
		return;
	if (progress->instructions_fd >= 0)
		close(progress->instructions_fd);
	close(progress->clock_fd);
	free(progress);
}

int progress_tid(const struct progress *progress)
{
	return progress->tid;
}

bool progress_has_ended(const struct progress *progress)
{
	return kill(progress->tid, 0) && errno == ESRCH;
}

struct count {
	uint64_t value, running_ns;
};

static struct count read_count(int fd)
{
	struct count count;

	return fd >= 0 && read(fd, &count, sizeof(count)) == sizeof(count) ? count
									   : (struct count){ 0 };
}

double progress_clock_ns(int fd)
{
	return (double)read_count(fd).running_ns;
}

/* The second of the three numbers in schedstat. */
uint64_t progress_queued_ns(int tid)
{
	char *line = system_line("", "/proc/%d/task/%d/schedstat", tid, tid), *rest = line;
	uint64_t queued_ns = line && strtoull(line, &rest, 10) ? strtoull(rest, NULL, 10) : 0;

	free(line);
	return queued_ns;
}

struct progress_reading progress_read(const struct progress *progress)
{
	struct count clock = read_count(progress->clock_fd);
	struct count instructions = read_count(progress->instructions_fd);

	return (struct progress_reading){
		.cpu_ns = (double)clock.running_ns,
		.queued_ns = (double)progress_queued_ns(progress->tid),
		.instructions = (double)instructions.value,
		.uncounted_ns = (double)clock.running_ns - (double)instructions.running_ns,
	};
}
