/* Keeps each measured process's code as the engine wants it. */
#include "engine/patch/state.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/system.h"

#define INSPECTION_NS (5 * NS_PER_MS)

struct patched_process {
	struct key key;
	uint64_t generation;
	size_t patch_count;
};

struct visit {
	struct patcher *patcher;
	int pid;
};

static int prepare(void *context, struct tracee *tracee, uint64_t hook_address, bool is_fresh)
{
	const struct visit *visit = context;

	return arena_prepare(visit->patcher->arena, tracee, visit->pid, hook_address, is_fresh);
}

static void refuse(void *context, const struct code *code, const struct window *window,
		   const char *why)
{
	sites_refuse(((struct visit *)context)->patcher, code, window, why);
}

static void note_code(void *context, uint64_t address)
{
	struct map *starts = &((struct visit *)context)->patcher->tracker->probe_code;

	if (!map_find(starts, (struct key){ address, 0 }))
		map_add(starts, (struct key){ address, 0 }, sizeof(struct key));
}

static int publish_returns(const struct patcher *patcher, struct tracee *tracee, int pid,
			   uint64_t hook_address)
{
	const struct plan *plan = &patcher->plan;
	size_t count = 0, mapping_count = 0;
	uint64_t *addresses = NULL;
	struct mapping *mappings = NULL;
	struct procfs procfs;

	if (plan->return_count && !procfs_open(pid, &procfs)) {
		mappings = procfs_mappings(&procfs, &mapping_count);
		procfs_close(&procfs);
	}
	for (const struct mapping *at = mappings; at < mappings + mapping_count; at++) {
		const struct module *module = modules_find(&patcher->tracker->modules, at);

		for (size_t i = 0; module && !at->is_data && i < plan->return_count; i++) {
			uint64_t offset = plan->returns[i].return_offset - at->file_offset;

			if (plan->returns[i].code == module->code && offset < at->end - at->start &&
			    sites_of_return(patcher, &plan->returns[i]))
				*ARRAY_APPEND(addresses, count) = at->start + offset;
		}
	}
	int error = arena_set_return_sites(tracee, hook_address, addresses, count);

	mappings_free(mappings, mapping_count);
	free(addresses);
	return error;
}

static bool is_named(const struct scope *scope, int pid)
{
	for (size_t i = 0; i < scope->count; i++) {
		if (scope->pids[i] == pid)
			return true;
	}
	return false;
}

/* The run goes on, unless a process that the user has named can have no patch at all. */
static int fail(struct patcher *patcher, int pid, int error)
{
	char *why = tracee_explain(pid, error);
	bool is_fatal = is_named(patcher->tracker->scope, pid) && !patcher->has_counted;

	if (is_fatal)
		log_error(-error, "%s", why);
	else
		notes_add(patcher->selection->warnings, "calls may be missing: %s", why);
	patcher->failures += !is_fatal;
	free(why);
	return is_fatal ? error : 0;
}

/* All threads that are busy lose the time of a pause. */
static void meter_pause(struct meter *meter, uint64_t paused_ns)
{
	size_t threads = 0;

	for (size_t group = 0; group < METER_GROUPS; group++)
		threads += meter->last_tids[group] != 0;
	meter->ungrouped_ns += (double)paused_ns * (double)(threads ?: 1);
}

/* A library that has gone needs none written, and one that has come leaves the others in place. */
static void note_losses(struct patcher *patcher, int pid, const struct install_result *result)
{
	struct key key = { (uint64_t)pid, 0 };
	struct patched_process *process =
		map_find_or_add(&patcher->processes, key, sizeof(*process));

	if (process->generation == patcher->generation && result->written &&
	    result->kept < process->patch_count) {
		patcher->lost_patches++;
		arena_outdate(patcher->arena, NO_FUNCTION);
	}
	process->generation = patcher->generation;
	process->patch_count = result->kept + result->written;
}

void processes_forget(struct patcher *patcher, int pid)
{
	void *process = map_find(&patcher->processes, (struct key){ (uint64_t)pid, 0 });

	if (process)
		map_remove(&patcher->processes, process);
}

static int patch_process(struct patcher *patcher, int pid)
{
	struct install_result result = { 0 };
	const struct target *launched = patcher->tracker->scope->launched;
	bool is_traced = patcher->tracee && pid == patcher->traced_pid;
	struct tracee *tracee = is_traced ? patcher->tracee : NULL;
	struct visit visit = { patcher, pid };
	struct install_request request = { &patcher->tracker->modules,
					   &patcher->patches,
					   arena_files(patcher->arena),
					   &visit,
					   prepare,
					   refuse,
					   guardian_needs_leave(patcher->guardian),
					   note_code };

	/* Until its exec, it is a copy of pmbpf. */
	if (launched && pid == launched->pid && (launched->gate_fd >= 0 || patcher->awaits_launch))
		return 0;
	guardian_add(patcher->guardian, pid);
	int error = is_traced ? 0 : tracee_open(pid, &tracee);

	if (!error)
		error = install(tracee, &request, &result);
	if (!error && result.hook_address)
		error = publish_returns(patcher, tracee, pid, result.hook_address);
	if (!is_traced)
		tracee_close(tracee);
	if (result.paused_ns)
		log_debug("wrote %zu patches in process %d and took out %zu, in a pause of %" PRIu64
			  " us",
			  result.written, pid, result.restored, result.paused_ns / 1000);
	if (!error)
		note_losses(patcher, pid, &result);
	/* A pause within a hold is part of that. */
	if (!patcher->is_holding)
		meter_pause(&patcher->meter, result.paused_ns);
	return error && error != -ESRCH ? fail(patcher, pid, error) : 0;
}

static int patch_all(struct patcher *patcher)
{
	size_t count;
	int *pids = members_list(patcher->tracker->members, &count), error = 0;

	patcher->given_generation = patcher->generation;
	for (size_t i = 0; !error && i < count; i++)
		error = patch_process(patcher, pids[i]);
	free(pids);
	for (size_t i = 0; i < patcher->losing_count; i++)
		arena_outdate(patcher->arena, patcher->losing_exits[i]);
	patcher->losing_count = 0;
	return error;
}

int processes_patch(struct patcher *patcher, int pid)
{
	bool is_needed =
		pid && patcher->patches.count && patcher->given_generation == patcher->generation;
	int error = is_needed ? patch_process(patcher, pid) : 0;

	do {
		if (patcher->has_new_refusal)
			sites_select(patcher);
		patcher->has_new_refusal = false;
		if (!error && patcher->given_generation != patcher->generation)
			error = patch_all(patcher);
	} while (!error && patcher->has_new_refusal);
	return error;
}

/* They take turns, if there is no time for all. */
int processes_inspect(struct patcher *patcher)
{
	const struct members *members = patcher->tracker->members;
	uint64_t until_ns = monotonic_ns() + INSPECTION_NS;
	size_t count;
	int *pids = members_list(members, &count), error = 0;

	for (size_t i = 0; !error && i < count && monotonic_ns() < until_ns; i++)
		error = processes_patch(patcher, pids[patcher->next_inspected++ % count]);
	free(pids);
	for (size_t i = patcher->processes.count; i--;) {
		int pid = (int)((const struct key *)patcher->processes.items[i])->first;

		if (!members_has(members, pid))
			processes_forget(patcher, pid);
	}
	return error;
}

void processes_sweep(struct patcher *patcher)
{
	const struct members *members = patcher->tracker->members;
	size_t count;
	int *pids = members_list(members, &count);

	for (size_t i = 0; i < count; i++) {
		size_t child_count;
		int *children = procfs_children(pids[i], &child_count);

		for (size_t j = 0; j < child_count; j++) {
			if (members_has(members, children[j]))
				continue;
			uninstall(children[j], arena_files(patcher->arena)->shared_fd);
			*ARRAY_APPEND(pids, count) = children[j];
		}
		free(children);
	}
	free(pids);
}
