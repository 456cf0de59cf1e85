/* Which perf events the hook can read by itself, and opening them for one thread. */
#include "engine/patch/arena_state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/perf.h"
#include "core/perf_refusal.h"
#include "core/system.h"
#include "engine/counters.h"
#include "hook_counters.h"

/* In perf_event_attr.config1 on arm64. The sysctl kernel.perf_user_access must agree. */
#define ASK_FOR_USER_ACCESS (NATIVE_MACHINE == EM_AARCH64 ? 2 : 0)

int counter_open(const struct perf_event_attr *event, int tid, bool is_inherited)
{
	struct perf_event_attr attribute = *event;

	attribute.config1 |= ASK_FOR_USER_ACCESS;
	attribute.inherit = is_inherited;
	/* A pinned event counts all the time, or cannot be read at all. */
	attribute.pinned = !is_inherited;
	return perf_open(&attribute, tid, -1, -1, 0);
}

/* What the kernel reads before and after must enclose what user mode does. */
static char *check_reading(int fd)
{
	struct perf_event_mmap_page *page = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
	__u64 before, count, after;
	const char *why = NULL;

	if (page == MAP_FAILED)
		return alloc_printf("its page cannot be mapped: %s", strerror(errno));
	if (!page->cap_user_rdpmc ||
	    !system_number(system_line("", "/proc/sys/kernel/perf_user_access"), 10, 1))
		why = NATIVE_MACHINE == EM_AARCH64
			      ? "user mode may not read it; set kernel.perf_user_access to 1"
			      : "user mode may not read it; set " PERF_DEVICES "/cpu/rdpmc to 1";
	else if (read(fd, &before, sizeof(before)) != sizeof(before) || !counter_read(page, &count))
		why = "no counter is free: ask for fewer events, or stop what else holds them";
	else if (read(fd, &after, sizeof(after)) != sizeof(after) || count < before ||
		 count > after)
		why = "user mode reads other counts than the kernel does; use --engine uprobe";
	munmap(page, getpagesize());
	return alloc_string(why);
}

/* Returns why the hook cannot read it, allocated, or else NULL. */
static char *add_counter(struct arena *arena, const struct event *event, bool is_default)
{
	struct hook_settings *settings = &arena->settings;

	if (event->attribute.type == PERF_TYPE_SOFTWARE)
		return alloc_string("only the kernel can read it; use --engine uprobe");
	if (!counters_have_pmu())
		return alloc_string("this machine exposes no hardware counters");
	if (is_default)
		return alloc_string(
			"patches read it only if -e names it, as that makes them costlier");
	if (perf_kinds_find().count > 1)
		return alloc_string(
			"this CPU has more than one kind of core, and a thread's counter "
			"counts on one alone; use --engine uprobe");
	if (settings->counter_count == HOOK_COUNTERS)
		return alloc_printf("patches read at most %d counters", HOOK_COUNTERS);
	enum perf_need need =
		event->attribute.exclude_kernel ? PERF_NEED_PROCESS : PERF_NEED_KERNEL;
	int fd = counter_open(&event->attribute, 0, false);

	if (fd < 0)
		return perf_refusal(fd, need)
			       ? alloc_string(perf_refusal(fd, need))
			       : alloc_printf("it cannot be opened: %s", strerror(-fd));
	char *why = check_reading(fd);

	if (why) {
		close(fd);
		return why;
	}
	settings->counts_instructions |=
		event_counts_in_user_mode(event, PERF_COUNT_HW_INSTRUCTIONS)
		<< settings->counter_count;
	arena->counters[settings->counter_count++] = (struct arena_counter){ event->attribute, fd };
	return NULL;
}

void counters_choose(struct arena *arena)
{
	const struct event_list *list = arena->context.options.events;

	arena->settings.page_bytes = (uint32_t)getpagesize();
	for (size_t i = 0; i < list->count; i++) {
		const struct event *event = &list->events[i];

		if (event->kind && event->kind->source != EVENT_HARDWARE)
			continue;
		arena->counter_slots[i] = HOOK_SLOT_COUNTERS + (int)arena->settings.counter_count;
		arena->why_no_counter[i] = add_counter(arena, event, list->are_defaults);
	}
}

int counters_map_own(const struct arena *arena, uint8_t *hook)
{
	size_t page_bytes = arena->settings.page_bytes;

	for (size_t i = 0; i < arena->settings.counter_count; i++) {
		if (mmap(hook + HOOK_COUNTERS_OFFSET + i * page_bytes, page_bytes, PROT_READ,
			 MAP_SHARED | MAP_FIXED, arena->counters[i].own_fd, 0) == MAP_FAILED)
			return -errno;
	}
	/* The first thread to ask has the first token. */
	((struct hook_given *)(hook + HOOK_SETTINGS_OFFSET))->tokens[0] = 1;
	return 0;
}

void counters_close_own(struct arena *arena)
{
	for (size_t i = 0; i < arena->settings.counter_count; i++) {
		if (arena->counters[i].own_fd >= 0)
			close(arena->counters[i].own_fd);
		arena->counters[i].own_fd = -1;
	}
}

void counters_free(struct arena *arena)
{
	counters_close_own(arena);
	for (size_t i = 0; i < arena->counted_count; i++) {
		if (arena->counted[i].inherited_fd >= 0)
			close(arena->counted[i].inherited_fd);
	}
	for (size_t i = 0; i < MAX_SLOTS; i++)
		free(arena->why_no_counter[i]);
	free(arena->why_counters_failed);
	free(arena->counted);
}
