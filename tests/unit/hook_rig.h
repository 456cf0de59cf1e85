/* An arena whose hook is mapped into the test itself, and functions that call that hook. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/system.h"
#include "engine/patch/arena.h"
#include "engine/patch/arena_state.h"
#include "engine/patch/arena_stubs.h"

#define FUNCTIONS 8

static struct {
	struct event_list events;
	struct scope scope;
	struct tracker tracker;
	struct plan_function functions[FUNCTIONS];
	struct selected selected[FUNCTIONS];
	struct selection selection;
	struct arena *arena;
	uint8_t *hook;
	struct hook_site sites[FUNCTIONS][2];
	struct profile profile;
	bool is_final; /* the next profile */
} rig;

struct rig_options {
	struct engine_options engine;
	bool children, bpf, misses_switch_ins;
};

static inline struct hook_site site_with(struct site site, uint32_t hook_roles)
{
	struct hook_site hooked = { .hook_roles = hook_roles, .site = site };

	hooked.handler = (uintptr_t)rig.hook + arena_handler(&hooked);
	return hooked;
}

static inline void rig_open(struct rig_options options)
{
	static char names[FUNCTIONS][2] = { "0", "1", "2", "3", "4", "5", "6", "7" };
	struct hook_settings settings;

	memset(&rig, 0, sizeof(rig));
	if (arena_check() || (options.bpf && kernel_check_all()))
		skip();
	rig.tracker = (struct tracker){ .scope = &rig.scope,
					.modules.watch_fd = -1,
					.options.children = options.children,
					.features.misses_switch_ins = options.misses_switch_ins };
	rig.selection = (struct selection){ .modules = &rig.tracker.modules,
					    .selected = rig.selected,
					    .functions = rig.functions,
					    .count = FUNCTIONS };
	if (options.engine.has_values)
		rig.selection.values = alloc_zeroed(1, sizeof(*rig.selection.values));
	options.engine.events = &rig.events;
	options.engine.paths = options.engine.histograms = true;
	assert_int_equal(event_list_add(&rig.events, "cs,migrations,tsc,faults"), 0);
	assert_int_equal(members_open(&(struct members_options){ .hold_limit_ns = options.bpf },
				      &rig.tracker.members),
			 0);
	assert_int_equal(members_add(rig.tracker.members, getpid(), false), 0);
	assert_int_equal(modules_predict(&rig.tracker.modules, "/proc/self/exe"), 0);
	struct procfs procfs;

	assert_int_equal(procfs_open(getpid(), &procfs), 0);
	modules_scan(&rig.tracker.modules, &procfs, true, &rig.tracker.warnings);
	procfs_close(&procfs);
	assert_int_equal(
		arena_open(&(struct engine_context){ options.engine, &rig.tracker, &rig.selection },
			   &rig.arena),
		0);
	rig.hook = hook_map(arena_files(rig.arena), &rig.arena->settings);
	assert_non_null(rig.hook);
	assert_int_equal(arena_settings(rig.arena, getpid(), (uintptr_t)rig.hook, &settings), 0);
	memcpy(rig.hook + HOOK_SETTINGS_OFFSET, &settings, sizeof(settings));
	for (uint32_t id = 0; id < FUNCTIONS; id++) {
		rig.functions[id].is_patched = true;
		rig.selected[id] = (struct selected){ .match.name = names[id],
						      .module = rig.tracker.modules.items[0],
						      .typed.shown = { "a", "b", "c", "d" } };
		rig.sites[id][0] =
			site_with((struct site){ .roles = ROLE_ENTRY, .function = id }, 0);
		rig.sites[id][1] = site_with((struct site){ .roles = ROLE_RETURN }, 0);
	}
	arena_switch(rig.arena, true);
}

static inline int rig_close(void **state)
{
	(void)state;
	profile_free(&rig.profile);
	if (rig.hook)
		munmap(rig.hook, HOOK_BYTES);
	arena_close(rig.arena);
	members_close(rig.tracker.members);
	modules_free(&rig.tracker.modules);
	notes_free(&rig.tracker.warnings);
	event_list_free(&rig.events);
	free(rig.selection.values);
	return 0;
}

#define RIG_TEST(name) cmocka_unit_test_teardown(name, rig_close)

/* The rig must have been opened with `has_values`. */
static inline void rig_give_rules(int id, struct value_rules rules)
{
	struct value_tables *tables = rig.selection.values;
	struct tracee *self;

	tables->rules[tables->rule_count++] = rules;
	rig.functions[id].rules = rig.sites[id][0].rules = tables->rule_count;
	rig.sites[id][0].handler = (uintptr_t)rig.hook + arena_handler(&rig.sites[id][0]);
	arena_permit_reads(rig.arena, true, NULL);
	assert_int_equal(tracee_open(getpid(), &self), 0);
	assert_int_equal(arena_prepare(rig.arena, self, getpid(), (uintptr_t)rig.hook, false), 0);
	tracee_close(self);
}

/* Calls the measured function with that id, whose body is `body`. */
static inline void call(int id, void (*body)(void *), void *argument)
{
	stub_hooked(rig.sites[id], body, argument);
}

static inline void call_often(int id, int count)
{
	for (int i = 0; i < count; i++)
		call(id, NULL, NULL);
}

static inline void rig_read(void)
{
	size_t rows[FUNCTIONS];

	profile_free(&rig.profile);
	rig.profile.final = rig.is_final;
	for (size_t id = 0; id < FUNCTIONS; id++) {
		rows[id] = id;
		*ARRAY_APPEND(rig.profile.functions, rig.profile.function_count) =
			(struct profile_function){ .name = alloc_printf("%zu", id),
						   .module = alloc_string("test") };
	}
	assert_int_equal(arena_read(rig.arena, rows, &rig.profile), 0);
}

static inline const struct tally *tally_of(int id)
{
	return &rig.profile.functions[id].tally;
}

static inline const struct stats *stats_of(int id, const char *event)
{
	const struct stats *stats =
		tally_stats(tally_of(id), profile_find_measured(&rig.profile, event));

	assert_non_null(stats);
	return stats;
}

#define assert_fates(id, all, have_returned, were_unwound, are_lost)                               \
	do {                                                                                       \
		assert_int_equal(tally_of(id)->calls, all);                                        \
		assert_int_equal(tally_of(id)->returned, have_returned);                           \
		assert_int_equal(tally_of(id)->unwound, were_unwound);                             \
		assert_int_equal(tally_of(id)->lost, are_lost);                                    \
	} while (0)

/* The calls on a path such as "012", from the outermost function's id to the innermost's. */
static inline uint64_t calls_on(const char *wanted)
{
	const struct profile_tree *tree = &rig.profile.calls;
	uint64_t calls = 0;

	for (uint32_t i = 0; i < tree->path_count; i++) {
		size_t left = strlen(wanted);
		uint32_t at = i;

		for (; left && at != NO_PARENT &&
		       tree->frames[tree->paths[at].frame].name[0] == wanted[left - 1];
		     left--)
			at = tree->paths[at].parent;
		calls += !left && at == NO_PARENT ? tree->paths[i].values[0] : 0;
	}
	return calls;
}

static inline bool has_warning(const char *words)
{
	for (size_t i = 0; i < rig.profile.warnings.count; i++) {
		if (strstr(rig.profile.warnings.lines[i], words))
			return true;
	}
	return false;
}

static inline uint64_t next_random(uint64_t *seed)
{
	*seed = *seed * 6364136223846793005 + 1442695040888963407;
	return *seed >> 32 | *seed << 32;
}

static inline void scribble(void *start, size_t bytes, uint64_t *seed)
{
	for (int i = 0; i < 4; i++) {
		uint32_t *word = (uint32_t *)start + next_random(seed) % (bytes / sizeof(*word));

		*word = (uint32_t)next_random(seed) >> next_random(seed) % 32;
	}
}
