#include "engine/counters.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/perf.h"
#include "core/perf_refusal.h"
#include "core/system.h"
#include "maps.h"

bool counters_have_pmu(void)
{
	return perf_kinds_find().count || access(PERF_DEVICES "/cpu", F_OK) == 0;
}

static int open_pinned(struct perf_event_attr attribute, int cpu)
{
	uint64_t value;

	/* A pinned event is never multiplexed: it counts all the time, or cannot be read at all. */
	attribute.pinned = 1;
	int fd = perf_open(&attribute, -1, cpu, -1, 0);
	if (fd < 0)
		return fd;
	if (read(fd, &value, sizeof(value)) == sizeof(value))
		return fd;
	close(fd);
	return -EBUSY;
}

static char *explain(const struct event *event, int error, int cpu)
{
	const char *refusal = perf_refusal(-error, PERF_NEED_CPU);

	if (refusal)
		return alloc_string(refusal);
	if (error == EMFILE || error == ENFILE)
		return alloc_string("too many open files for one counter a CPU; raise `ulimit -n`");
	if (event->kind && event->kind->source == EVENT_TSC)
		return alloc_string(
			"this machine has no msr PMU to read the time-stamp counter with");
	if (!counters_have_pmu())
		return alloc_string("this machine exposes no hardware counters");
	if (error == EBUSY || error == ENOSPC)
		return alloc_printf(
			"no counter is free on CPU %d: ask for fewer events, or stop what "
			"else holds them (perf, the NMI watchdog)",
			cpu);
	if (error == ENOENT || error == EINVAL || error == EOPNOTSUPP)
		return alloc_printf("CPU %d does not have this event", cpu);
	return alloc_printf("it cannot be opened on CPU %d: %s", cpu, strerror(error));
}

static bool is_online(int cpu)
{
	char *folder = alloc_printf("/sys/devices/system/cpu/cpu%d", cpu);
	bool online = access(folder, F_OK) == 0 &&
		      system_number(system_line("", "%s/online", folder), 10, 1);

	free(folder);
	return online;
}

static void close_all(const int *fds, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (fds[i] >= 0)
			close(fds[i]);
	}
}

static char *open_everywhere(struct event *event, int *fds, size_t cpu_count)
{
	if (event->kind && event->kind->source == EVENT_TSC) {
		long long type = system_number(system_line("", PERF_DEVICES "/msr/type"), 10, -1);

		if (type < 0)
			return explain(event, ENOENT, 0);
		event->attribute.type = (uint32_t)type;
	} else if (event->attribute.type >= PERF_TYPE_RAW && perf_kinds_find().count > 1) {
		return alloc_string("this CPU has more than one kind of core, and the event's code "
				    "means another thing on each; use a generic event");
	}
	for (int cpu = 0; (size_t)cpu < cpu_count; cpu++) {
		fds[cpu] = open_pinned(event->attribute, cpu);
		if (fds[cpu] < 0 && is_online(cpu)) {
			close_all(fds, (size_t)cpu);
			return explain(event, -fds[cpu], cpu);
		}
	}
	return NULL;
}

void counters_open(struct event_list *list, struct counters *counters)
{
	int possible = libbpf_num_possible_cpus();
	bool has_cycles = false;

	*counters = (struct counters){ .cpu_count = possible > 0 ? (size_t)possible : 1 };
	counters->fds = alloc_zeroed(list->count * counters->cpu_count, sizeof(int));
	for (size_t i = 0; i < list->count; i++) {
		struct event *event = &list->events[i];

		if (event->is_fallback && has_cycles) {
			free(event->name);
			list->count--;
		} else if (event_is_counter(event)) {
			event->reason = open_everywhere(
				event, counters->fds + counters->count * counters->cpu_count,
				counters->cpu_count);
			if (!event->reason)
				event->slot = SLOT_FIRST_COUNTER + (int)counters->count++;
			has_cycles |= !event->reason && strcmp(event->name, "cycles") == 0;
		}
	}
	counters->slot_count = SLOT_FIRST_COUNTER + counters->count;
	for (size_t i = 0; i < list->count; i++) {
		struct event *event = &list->events[i];

		if (!event_is_counter(event))
			event->slot = event->kind->source == EVENT_TIME
					      ? (int)event->kind->config
					      : (int)counters->slot_count++;
	}
}

void counters_close(struct counters *counters)
{
	close_all(counters->fds, counters->count * counters->cpu_count);
	free(counters->fds);
	*counters = (struct counters){ 0 };
}

char *counters_try(const char *name)
{
	struct event_list list = { 0 };
	struct counters counters;
	char *reason;

	if (event_list_add(&list, name)) {
		reason = alloc_string("it is unknown");
	} else {
		counters_open(&list, &counters);
		counters_close(&counters);
		reason = alloc_string(list.events[list.count - 1].reason);
	}
	event_list_free(&list);
	return reason;
}
