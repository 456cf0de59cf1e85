#include "lib/sources.h"

#include <sys/resource.h>
#include <unistd.h>

#define HARDWARE_EVENTS ((1U << HARDWARE_EVENT_COUNT) - 1)
#define USAGE_EVENTS (PMBPF_PAGE_FAULTS | PMBPF_MAJOR_PAGE_FAULTS | PMBPF_CONTEXT_SWITCHES)
#define INDEX_OF(event) __builtin_ctz(event)

_Static_assert(PMBPF_CPU_CYCLES == 1U << PERF_COUNT_HW_CPU_CYCLES &&
		       PMBPF_BUS_CYCLES == 1U << PERF_COUNT_HW_BUS_CYCLES,
	       "a hardware event's index is perf's id for it");

static bool join_group(struct group *group, unsigned event, int fd, bool wants_page)
{
	if (fd < 0)
		return false;
	group->events[group->size] = event;
	group->fds[group->size] = fd;
	group->pages[group->size++] = wants_page ? perf_map(fd) : NULL;
	return true;
}

static bool join_hardware(const struct sources *sources, struct group *group, size_t kind,
			  unsigned event)
{
	return group->size < MAX_GROUP_SIZE &&
	       join_group(group, event,
			  perf_open_hardware(kind, event, group->size ? group->fds[0] : -1, false),
			  sources->bank_count == 1);
}

static bool open_on_kind(struct sources *sources, size_t kind, unsigned event)
{
	struct bank *bank = &sources->banks[kind];
	struct group *next = &bank->groups[bank->group_count];

	if (bank->group_count && join_hardware(sources, next - 1, kind, event))
		return true;
	if (!join_hardware(sources, next, kind, event))
		return false;
	bank->group_count++;
	return true;
}

static void close_latest(struct bank *bank)
{
	struct group *group = &bank->groups[bank->group_count - 1];

	perf_unmap(group->pages[--group->size]);
	close(group->fds[group->size]);
	bank->group_count -= !group->size;
}

/* One kind of core says nothing about another, so it is all of them or none. */
static bool open_hardware(struct sources *sources, unsigned event)
{
	size_t opened = 0;

	while (opened < sources->bank_count && open_on_kind(sources, opened, event))
		opened++;
	if (opened == sources->bank_count)
		return true;
	while (opened)
		close_latest(&sources->banks[--opened]);
	return false;
}

void sources_open(struct sources *sources, unsigned events)
{
	struct rusage usage;

	*sources = (struct sources){ .pid = getpid(),
				     .bank_count = events & HARDWARE_EVENTS ? perf_kind_count() : 1,
				     .switches_at_migration_count = UINT64_MAX };
	for (unsigned event = 0; event < HARDWARE_EVENT_COUNT; event++) {
		if (events >> event & 1 && open_hardware(sources, event))
			sources->events |= 1U << event;
	}
	if (!(events & ~HARDWARE_EVENTS) || getrusage(RUSAGE_THREAD, &usage) != 0)
		return;
	sources->events |= events & USAGE_EVENTS;
	if (events & PMBPF_CPU_MIGRATIONS &&
	    join_group(&sources->migrations, INDEX_OF(PMBPF_CPU_MIGRATIONS),
		       perf_open_software(PERF_COUNT_SW_CPU_MIGRATIONS), false))
		sources->events |= PMBPF_CPU_MIGRATIONS;
}

static unsigned read_by_system_call(const struct group *group, struct perf_reading *readings)
{
	struct {
		uint64_t size, enabled_ns, running_ns, counts[MAX_GROUP_SIZE];
	} answer;
	unsigned events = 0;

	if (read(group->fds[0], &answer, sizeof(answer)) <= 0 || answer.size != group->size)
		return 0;
	for (unsigned i = 0; i < group->size; i++) {
		readings[group->events[i]] =
			(struct perf_reading){ answer.counts[i], answer.enabled_ns,
					       answer.running_ns };
		events |= 1U << group->events[i];
	}
	return events;
}

static unsigned read_group(const struct group *group, struct perf_reading *readings)
{
	unsigned events = 0;

	for (unsigned i = 0; i < group->size; i++) {
		const struct perf_event_mmap_page *page = group->pages[i];
		struct perf_reading *reading = &readings[group->events[i]];

		/* An estimate needs the times, which some kernels leave stale in the mapping. */
		if (!page || !perf_read_page(page, true, reading) ||
		    (!page->cap_user_time && reading->enabled_ns != reading->running_ns))
			return read_by_system_call(group, readings);
		events |= 1U << group->events[i];
	}
	return events;
}

static unsigned read_bank(const struct bank *bank, struct perf_reading *readings)
{
	unsigned events = 0;

	for (unsigned i = 0; i < bank->group_count; i++)
		events |= read_group(&bank->groups[i], readings);
	return events;
}

/*
 * No two banks can be read at one instant. A stop reads them in reverse, so that the last bank's
 * stretch lies within all the others': the time on the kinds of core must add up to at least that.
 */
static __attribute__((noinline)) unsigned add_banks(const struct sources *sources, bool is_stop,
						    struct perf_reading *readings)
{
	struct perf_reading parts[PERF_MAX_KINDS][HARDWARE_EVENT_COUNT];
	size_t last = sources->bank_count - 1;
	unsigned events = HARDWARE_EVENTS;

	for (size_t i = 0; i <= last; i++) {
		size_t kind = is_stop ? last - i : i;

		events &= read_bank(&sources->banks[kind], parts[kind]);
	}
	for (unsigned left = events; left; left &= left - 1) {
		int event = INDEX_OF(left);

		readings[event] = parts[last][event];
		for (size_t kind = 0; kind < last; kind++) {
			readings[event].count += parts[kind][event].count;
			readings[event].running_ns += parts[kind][event].running_ns;
		}
	}
	return events;
}

unsigned sources_read_hardware(const struct sources *sources, bool is_stop,
			       struct perf_reading *readings)
{
	return sources->bank_count == 1 ? read_bank(sources->banks, readings)
					: add_banks(sources, is_stop, readings);
}

/* A thread moves only while it is off its CPU, so most readings need no second system call. */
static bool update_migrations(struct sources *sources, uint64_t switches,
			      struct perf_reading *readings)
{
	if (switches == sources->switches_at_migration_count)
		return true;
	if (!read_by_system_call(&sources->migrations, readings))
		return false;
	sources->migration_count = readings[INDEX_OF(PMBPF_CPU_MIGRATIONS)].count;
	sources->switches_at_migration_count = switches;
	return true;
}

/* These are the counts that the command reads too, and they are the same for every user. */
unsigned sources_read_software(struct sources *sources, struct perf_reading *readings)
{
	unsigned events = sources->events & ~HARDWARE_EVENTS;
	struct rusage usage;

	if (!events || getrusage(RUSAGE_THREAD, &usage) != 0)
		return 0;

	uint64_t switches = usage.ru_nvcsw + usage.ru_nivcsw;
	if (events & PMBPF_CPU_MIGRATIONS && !update_migrations(sources, switches, readings))
		events &= ~PMBPF_CPU_MIGRATIONS;
	readings[INDEX_OF(PMBPF_PAGE_FAULTS)].count = usage.ru_minflt + usage.ru_majflt;
	readings[INDEX_OF(PMBPF_MAJOR_PAGE_FAULTS)].count = usage.ru_majflt;
	readings[INDEX_OF(PMBPF_CONTEXT_SWITCHES)].count = switches;
	readings[INDEX_OF(PMBPF_CPU_MIGRATIONS)] =
		(struct perf_reading){ .count = sources->migration_count };
	return events;
}

static void close_group(const struct group *group, bool is_mapped)
{
	for (unsigned i = 0; i < group->size; i++) {
		if (is_mapped)
			perf_unmap(group->pages[i]);
		close(group->fds[i]);
	}
}

void sources_close(struct sources *sources)
{
	for (size_t kind = 0; kind < sources->bank_count; kind++) {
		const struct bank *bank = &sources->banks[kind];

		for (unsigned i = 0; i < bank->group_count; i++)
			close_group(&bank->groups[i], sources->pid == getpid());
	}
	close_group(&sources->migrations, false);
}
