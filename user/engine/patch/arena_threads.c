/*
 * Which thread a shard belongs to. The hook does not ask the kernel, so it knows only the id that
 * its C library keeps, which may be another namespace's, and whether it is in a fork.
 */
#include "engine/patch/arena_state.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/system.h"

#define MAX_SEARCHED_PROCESSES 4096
#define MAX_IDENTITIES (1 << 20)

struct known_identity {
	struct key key;
	struct identity identity;
};

bool arena_has_serial(const struct prepared *prepared, int pid, uint32_t serial)
{
	struct hook_origin origin = { 0 };
	struct hook_header header = { 0 };
	struct procfs procfs;

	if (procfs_open(pid, &procfs))
		return false;
	procfs_read(&procfs, prepared->hook_address + HOOK_WIPED_OFFSET, &origin, sizeof(origin));
	procfs_read(&procfs, prepared->hook_address, &header, sizeof(header));
	procfs_close(&procfs);
	return memcmp(header.magic, HOOK_MAGIC, sizeof(header.magic)) == 0 && serial &&
	       origin.serial == serial;
}

/* Parents come first, since a child of vfork has its parent's memory. Orphans are members only. */
int arena_find_fork(const struct arena *arena, const struct prepared *prepared, uint32_t serial)
{
	size_t count = 0, member_count;
	int *pids = NULL, *members = members_list(arena->context.tracker->members, &member_count);
	int found = 0;

	*ARRAY_APPEND(pids, count) = (int)prepared->key.first;
	for (size_t i = 0; !found && i < count && i < MAX_SEARCHED_PROCESSES; i++) {
		size_t child_count = 0;

		found = arena_has_serial(prepared, pids[i], serial) ? pids[i] : 0;
		int *children = found ? NULL : procfs_children(pids[i], &child_count);

		for (size_t j = 0; j < child_count; j++)
			*ARRAY_APPEND(pids, count) = children[j];
		free(children);
	}
	for (size_t i = 0; !found && i < member_count; i++)
		found = arena_has_serial(prepared, members[i], serial) ? members[i] : 0;
	free(members);
	free(pids);
	return found;
}

static int find_by_own_tid(int pid, uint32_t own_tid)
{
	char *pattern = alloc_printf("/proc/%d/task/*/status", pid);
	glob_t files = { 0 };
	int tid = 0;

	glob(pattern, GLOB_NOSORT, NULL, &files);
	for (size_t i = 0; !tid && i < files.gl_pathc; i++) {
		char *ids = system_line("NSpid:", "%s", files.gl_pathv[i]);
		const char *innermost = ids ? strrchr(ids, '\t') : NULL;

		if (innermost && strtoul(innermost, NULL, 10) == own_tid)
			tid = (int)strtol(ids, NULL, 10);
		free(ids);
	}
	globfree(&files);
	free(pattern);
	return tid;
}

static void copy_name(char name[THREAD_NAME_SIZE], const char *from)
{
	if (from && from[0]) {
		memset(name, 0, THREAD_NAME_SIZE);
		memcpy(name, from, strnlen(from, THREAD_NAME_SIZE - 1));
	}
}

static const struct prepared *prepared_of(const struct arena *arena,
					  const struct hook_shard *thread)
{
	return map_find(&arena->prepared, (struct key){ thread->pid, 0 });
}

struct identity arena_identify(const struct arena *arena, const struct hook_shard *thread, int pid)
{
	const struct prepared *prepared = prepared_of(arena, thread);
	uint32_t tid = thread->tid;

	if (!prepared)
		return (struct identity){ 0 };
	/* After a bare clone(), the C library still has the parent's id. */
	if (!tid && thread->is_first && pid)
		tid = (uint32_t)pid;
	else if (!tid && thread->own_tid && !prepared->has_own_ids)
		tid = thread->own_tid;
	else if (!tid && thread->own_tid && pid)
		tid = (uint32_t)find_by_own_tid(pid, thread->own_tid);
	struct identity identity = { .pid = pid, .tid = tid >> THREAD_ID_BITS ? 0 : (int)tid };

	if (!pid && thread->is_first)
		identity.pid = identity.tid;
	return identity;
}

static void read_name(char name[THREAD_NAME_SIZE], int pid, int tid)
{
	char *found = pid && tid ? system_line("", "/proc/%d/task/%d/comm", pid, tid) : NULL;

	copy_name(name, found);
	free(found);
}

/* The scheduler program has told the thread's clock more than the hook may have noticed. */
static void add_from_clock(const struct arena *arena, struct hook_shard *thread)
{
	if (!arena->clocks || thread->clock - 1 >= HOOK_CLOCKS)
		return;
	struct hook_clock clock;

	memcpy(&clock, &arena->clocks->clocks[thread->clock - 1], sizeof(clock));
	if (clock.tid && clock.tid != CLOCK_IS_FREE) {
		thread->tid = clock.tid;
		copy_name(thread->name, clock.name);
	}
}

static int find_process(const struct arena *arena, struct shard_view *view,
			const struct hook_shard *thread)
{
	const struct prepared *prepared = prepared_of(arena, thread);

	if (!prepared || !thread->fork)
		return prepared ? (int)thread->pid : 0;
	if (view->was_sought)
		return view->identity.pid;
	view->was_sought = true;
	int likely = prepared->has_own_ids ? 0 : (int)thread->own_tid;
	int pid = likely && thread->is_first && arena_has_serial(prepared, likely, thread->fork)
			  ? likely
			  : arena_find_fork(arena, prepared, thread->fork);

	view->has_vanished = !pid && arena->context.tracker->members->bpf;
	return pid;
}

void view_update(struct arena *arena, uint32_t index, bool with_names)
{
	struct shard_view *view = &arena->views[index];
	uint64_t word = READ_ONCE(arena->shared->shard_words[index]);
	struct hook_shard thread;

	if (word >> SHARD_SERIAL_SHIFT != view->word >> SHARD_SERIAL_SHIFT)
		*view = (struct shard_view){ 0 };
	bool is_new = word != view->word, is_live = (uint32_t)word != SHARD_RETIRED;

	view->word = word;
	if (!word)
		return;
	memcpy(&thread, &arena->shared->shards[index], sizeof(thread));
	view->epoch = thread.epoch;
	if (is_live) {
		thread.own_tid = (uint32_t)word;
		add_from_clock(arena, &thread);
	}
	if (is_new || !view->identity.tid || thread.tid) {
		struct identity found =
			arena_identify(arena, &thread, find_process(arena, view, &thread));

		view->identity.pid = found.pid;
		view->identity.tid = found.tid || is_live ? found.tid : view->identity.tid;
	}
	struct identity *identity = &view->identity;

	if (!arena->settings.per_thread && !arena->settings.slowest_count &&
	    !arena->settings.tells_calls)
		return;
	const struct prepared *prepared = prepared_of(arena, &thread);

	copy_name(identity->name, thread.name);
	if (prepared && identity->pid && is_new)
		cmdlines_inherit(&arena->context.tracker->cmdlines, identity->pid, (int)thread.pid);
	if (prepared && !identity->process_name[0])
		copy_name(identity->process_name, prepared->name);
	if (with_names || is_new || !identity->name[0]) {
		read_name(identity->name, identity->pid, identity->tid);
		read_name(identity->process_name, identity->pid, identity->pid);
	}
	struct key key = { word >> SHARD_SERIAL_SHIFT, 0 };
	struct known_identity *known = map_find(&arena->identities, key);

	if (!known && arena->settings.per_thread && arena->identities.count < MAX_IDENTITIES)
		known = map_add(&arena->identities, key, sizeof(*known));
	if (known)
		known->identity = *identity;
}

uint32_t views_update(struct arena *arena, bool with_names)
{
	uint32_t count = pool_used(&arena->shared->control.shards, HOOK_SHARDS);

	for (uint32_t i = 0; i < count; i++)
		view_update(arena, i, with_names);
	return count;
}

const struct identity *arena_identity_of(const struct arena *arena, uint32_t serial)
{
	const struct known_identity *known =
		map_find(&arena->identities, (struct key){ serial, 0 });

	return known ? &known->identity : NULL;
}
