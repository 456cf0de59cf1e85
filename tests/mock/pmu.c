/* Each rule names the function of the kernel's that it is taken from. */
#include "pmu.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))
#define MAX_EVENTS 256
#define SYSTEM_CALL_NS 3000

struct event {
	struct stat file; /* it holds the page, so mmap() needs no stand-in */
	struct perf_event_mmap_page *page;
	const struct event *leader;
	int kind;
	bool is_pinned, is_active, has_failed;
	uint64_t count, count_at_start, enabled_ns, running_ns;
};

static struct event events[MAX_EVENTS], *events_end = events;
static int present_kind, next_kind = -1;
static bool is_crowded[2];

static bool is_pmu(const char *name)
{
	const char *pmu = getenv("MOCK_PMU");

	return pmu && strcmp(pmu, name) == 0;
}

/* perf_event_update_userpage(), when an event goes on or off the hardware. */
static void set_active(struct event *event, bool is_active)
{
	struct perf_event_mmap_page *page = event->page;

	event->is_active = is_active;
	event->count_at_start = event->count;
	page->lock += 2;
	page->index = is_active ? event - events + 1 : 0;
	page->offset = (int64_t)event->count;
	page->time_enabled = event->enabled_ns;
	page->time_running = event->running_ns;
}

/* visit_groups_merge() passes over another kind's events; merge_sched_in() fails a pinned one. */
static void schedule(struct event *event)
{
	if (event->is_active)
		set_active(event, false);
	if (event->kind != present_kind || event->has_failed)
		return;
	if (is_crowded[present_kind])
		event->has_failed = event->is_pinned;
	else
		set_active(event, true);
}

static void move_to(int kind)
{
	present_kind = kind;
	for (struct event *event = events; event < events_end; event++)
		schedule(event);
}

/* __perf_update_times() */
static void pass(uint64_t ns, uint64_t count)
{
	for (struct event *event = events; event < events_end; event++) {
		event->enabled_ns += event->has_failed ? 0 : ns;
		event->running_ns += event->is_active ? ns : 0;
		event->count += event->is_active ? count : 0;
	}
}

void mock_run(int kind, uint64_t ns, uint64_t count)
{
	if (kind != present_kind)
		move_to(kind);
	pass(ns, count);
}

void mock_crowd(int kind)
{
	is_crowded[kind] = true;
	move_to(present_kind);
}

void mock_move_in_read(int kind)
{
	next_kind = kind;
}

uint64_t mock_read_counter(uint32_t number)
{
	uint64_t value = events[number].count - events[number].count_at_start;

	if (next_kind >= 0)
		move_to(next_kind);
	next_kind = -1;
	return value;
}

static struct event *event_of(int fd)
{
	struct stat file;

	if (events == events_end || fstat(fd, &file))
		return NULL;
	for (struct event *event = events; event < events_end; event++) {
		if (event->file.st_dev == file.st_dev && event->file.st_ino == file.st_ino)
			return event;
	}
	return NULL;
}

/* perf_init_event(), x86_pmu_event_init() and armpmu_event_init(). Or a negative errno. */
static int kind_for(const struct perf_event_attr *attribute, int cpu)
{
	uint64_t type = attribute->config >> PERF_PMU_TYPE_SHIFT;
	int kind = cpu < 0 ? 0 : cpu % 2;

	if (type) {
		kind = type == (is_pmu("intel") ? 4 : 8)    ? 0
		       : type == (is_pmu("intel") ? 10 : 9) ? 1
							    : -1;
		if (kind < 0 || is_pmu("arm-6.1") || (cpu >= 0 && cpu % 2 != kind))
			return -ENOENT;
	}
	if (is_pmu("intel") && kind == 1 && (uint32_t)attribute->config == PERF_COUNT_HW_BUS_CYCLES)
		return -ENOENT;
	/* m1_pmu_set_event_filter() */
	return is_pmu("apple") && !attribute->exclude_guest ? -EOPNOTSUPP : kind;
}

static int add_event(const struct perf_event_attr *attribute, int kind, int leader_fd)
{
	const struct event *leader = event_of(leader_fd);
	struct event *event = events_end;

	/* validate_group() */
	if (leader && leader->kind != kind)
		return -EINVAL;

	int fd = memfd_create("event", MFD_CLOEXEC);
	if (event == events + MAX_EVENTS || ftruncate(fd, getpagesize()) || fstat(fd, &event->file))
		abort();
	event->page = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	event->page->cap_user_rdpmc = 1;
	event->page->pmc_width = 48;
	event->leader = leader ? leader : event;
	event->kind = kind;
	event->is_pinned = attribute->pinned;
	events_end++;
	schedule(event);
	pass(SYSTEM_CALL_NS, 0);
	return fd;
}

static long open_hardware(struct perf_event_attr attribute, int pid, int cpu, int leader_fd,
			  long flags)
{
	int kind = kind_for(&attribute, cpu);

	if (kind >= 0 && (cpu >= 0 || pid)) {
		attribute.type = PERF_TYPE_SOFTWARE;
		attribute.config = PERF_COUNT_SW_CPU_CLOCK;
		return REAL(syscall)(SYS_perf_event_open, &attribute, pid, cpu, leader_fd, flags);
	}

	int fd = kind < 0 ? kind : add_event(&attribute, kind, leader_fd);
	if (fd >= 0)
		return fd;
	errno = -fd;
	return -1;
}

long syscall(long number, ...)
{
	va_list list;
	long rest[5];

	va_start(list, number);
	const struct perf_event_attr *first = va_arg(list, void *);
	for (int i = 0; i < 5; i++)
		rest[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_perf_event_open && first->type == PERF_TYPE_HARDWARE)
		return open_hardware(*first, (int)rest[0], (int)rest[1], (int)rest[2], rest[3]);
	return REAL(syscall)(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}

/* perf_read_group(), with both times. */
ssize_t read(int fd, void *buffer, size_t size)
{
	const struct event *leader = event_of(fd);
	uint64_t *words = buffer, count = 0;

	if (!leader)
		return REAL(read)(fd, buffer, size);
	for (const struct event *event = leader; event < events_end; event++) {
		if (event->leader == leader && (4 + count) * sizeof(*words) <= size)
			words[3 + count++] = event->count;
	}
	words[0] = count;
	words[1] = leader->enabled_ns;
	words[2] = leader->running_ns;
	pass(SYSTEM_CALL_NS, 0);
	return (ssize_t)((3 + count) * sizeof(*words));
}

/* perf_group_detach(). A mapping keeps the event itself alive. */
int close(int fd)
{
	struct event *event = event_of(fd);

	if (event)
		event->leader = NULL;
	return REAL(close)(fd);
}

DIR *opendir(const char *path)
{
	const char *devices = getenv("MOCK_DEVICES");

	return REAL(opendir)(devices && strcmp(path, "/sys/bus/event_source/devices") == 0 ? devices
											   : path);
}
