/* What the hook asks for. It wakes nobody, and so is polled. */
#include "engine/patch/state.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "core/log.h"
#include "core/system.h"
#include "target/rescan.h"

/* Loads come in bursts, so the pause between two polls grows with the time since the last request.
 */
#define SHORTEST_POLL_NS (NS_PER_MS / 10)
#define LONGEST_POLL_NS (5 * NS_PER_MS)
#define QUIET_PER_POLL 16
#define REAP_INTERVAL_NS (50 * NS_PER_MS)
/* A hostile target could ask for ever. */
#define MOST_REQUESTS 1024
#define FIRST_LEARN_PAUSE_NS NS_PER_MS
#define MAX_LEARN_PAUSE_NS (4 * NS_PER_SECOND)

/* The kernel would run it without them for a tracer that has no privileges itself. */
static bool gains_privileges(int fd)
{
	struct stat status;

	return geteuid() && ((!fstat(fd, &status) && status.st_mode & (S_ISUID | S_ISGID)) ||
			     fgetxattr(fd, "security.capability", NULL, 0) > 0);
}

static int expect_exec(struct patcher *patcher, int pid, int tid)
{
	int error = tracee_open(pid, &patcher->tracee);

	patcher->traced_pid = pid;
	if (!error)
		error = tracee_expect_exec(patcher->tracee, tid);
	if (error) {
		tracee_close(patcher->tracee);
		patcher->tracee = NULL;
	}
	return error;
}

static int finish_exec(struct patcher *patcher)
{
	int error = tracee_await_exec(patcher->tracee);

	patcher->awaits_launch = false;
	processes_forget(patcher, patcher->traced_pid);
	cmdlines_read(&patcher->tracker->cmdlines, patcher->traced_pid);
	error = error ? 0 : rescan_new_program(patcher->tracker, patcher->traced_pid);
	tracee_close(patcher->tracee);
	patcher->tracee = NULL;
	return error;
}

int requests_expect_launch(struct patcher *patcher)
{
	const struct target *launched = patcher->tracker->scope->launched;
	const struct image_info *info = image_info(patcher->tracker->modules.items[0]->code->image);

	if (gains_privileges(info->fd))
		return log_error(
			EPERM,
			"%s is set-user-ID or has capabilities, which it would lose while it "
			"is patched; run pmbpf as root",
			info->path);
	int error = expect_exec(patcher, launched->pid, launched->pid);
	char *why = error ? tracee_explain(launched->pid, error) : NULL;

	if (error)
		log_error(-error, "%s", why);
	free(why);
	patcher->awaits_launch = !error;
	return error;
}

/* Returns whether the thread is about to run a program that can be patched. */
static bool can_follow_exec(struct patcher *patcher, const struct hook_request *request)
{
	char path[PATH_MAX] = "";
	struct procfs procfs;

	if (procfs_open(request->pid, &procfs))
		return false;
	procfs_read(&procfs, request->address, path, sizeof(path) - 1);
	const struct module *program =
		modules_open_program(&patcher->tracker->modules, &procfs, path);
	bool is_privileged = program && gains_privileges(image_info(program->code->image)->fd);

	procfs_close(&procfs);
	if (is_privileged)
		notes_add(patcher->selection->warnings,
			  "%s is not measured: it is set-user-ID or has capabilities; run pmbpf as "
			  "root",
			  image_info(program->code->image)->path);
	return program && !is_privileged;
}

static int answer_hold(struct patcher *patcher, const struct hook_request *request)
{
	static const enum notice_type notices[] = { [REQUEST_LOADER] = NOTICE_LOADER,
						    [REQUEST_EXEC] = NOTICE_BEFORE_EXEC,
						    [REQUEST_MAIN] = NOTICE_MAIN,
						    [REQUEST_MOVE] = NOTICE_MOVE,
						    [REQUEST_EXIT] = NOTICE_ALL_GONE };
	/* As the first thread's, since it is only a pid filter that minds another's exec. */
	struct notice notice = { .type = notices[request->type],
				 .pid = (__u32)request->pid,
				 .tid = (__u32)request->pid,
				 .value = request->address };
	int error = request->type == REQUEST_EXIT ? processes_patch(patcher, request->pid)
						  : tracker_note_hold(patcher->tracker, &notice);
	bool follows = !error && request->type == REQUEST_EXEC && can_follow_exec(patcher, request);

	if (follows && expect_exec(patcher, request->pid, request->tid)) {
		follows = false;
		marks_take(&patcher->tracker->announced, request->pid);
	}
	arena_release(patcher->arena, request);
	return follows ? finish_exec(patcher) : error;
}

static void note_return(struct patcher *patcher, const struct hook_request *request)
{
	struct selection *selection = patcher->selection;
	size_t count = 0;
	struct procfs procfs;
	uint64_t vaddr;

	if (request->function >= selection->count ||
	    !selection->functions[request->function].is_patched ||
	    procfs_open(request->pid, &procfs))
		return;
	struct mapping *mappings = procfs_mappings(&procfs, &count);

	for (const struct mapping *at = mappings; at < mappings + count; at++) {
		uint64_t offset = request->address - at->start;
		const struct module *module =
			offset < at->end - at->start ? modules_find(selection->modules, at) : NULL;

		if (module && image_vaddr(module->code->image, at->file_offset + offset, &vaddr))
			patcher->has_learned |= plan_add_return(
				&selection->functions[request->function], module->code, vaddr);
	}
	mappings_free(mappings, count);
	procfs_close(&procfs);
}

/* Each new plan stops the target, so they come ever more slowly. */
static void learn_returns(struct patcher *patcher, uint64_t now_ns)
{
	if (!patcher->has_learned || now_ns < patcher->learn_at_ns)
		return;
	patcher->has_learned = false;
	patcher->learn_pause_ns =
		MIN(FIRST_LEARN_PAUSE_NS + patcher->learn_pause_ns * 3 / 2, MAX_LEARN_PAUSE_NS);
	patcher->learn_at_ns = now_ns + patcher->learn_pause_ns;
	patcher->selection->modules->changes++;
}

static int answer(struct patcher *patcher, const struct hook_request *request)
{
	struct tracker *tracker = patcher->tracker;
	uint64_t start_ns = monotonic_ns();
	/* Without BPF, a child is first heard of when it asks. */
	int error = members_has(tracker->members, request->pid)
			    ? 0
			    : tracker_note_child(tracker, request->pid);
	bool is_member = members_has(tracker->members, request->pid);

	if (request->type == REQUEST_RETURN_SITE) {
		if (is_member)
			note_return(patcher, request);
		return error;
	}
	if (!is_member) {
		arena_release(patcher->arena, request);
		return error;
	}
	patcher->is_holding = true;
	error = answer_hold(patcher, request);
	patcher->is_holding = false;
	/* The launch's own hold is no part of the run. On average, a thread has waited half a poll.
	 */
	if (patcher->has_held || !tracker->scope->launched)
		tracker->members->state->held_ns +=
			monotonic_ns() - start_ns + (start_ns - patcher->polled_at_ns) / 2;
	patcher->has_held = true;
	return error;
}

int requests_drain(struct patcher *patcher)
{
	struct hook_request request;

	patcher->is_holding = patcher->awaits_launch;
	int error = patcher->awaits_launch ? finish_exec(patcher) : 0;

	patcher->is_holding = false;
	patcher->has_counted |= patcher->state == ENGINE_COUNTING;
	for (int i = 0; !error && i < MOST_REQUESTS && arena_next_request(patcher->arena, &request);
	     i++) {
		error = answer(patcher, &request);
		patcher->polled_at_ns = patcher->requested_at_ns = monotonic_ns();
	}
	bool is_behind = arena_tell_calls(patcher->arena);
	uint64_t now_ns = patcher->polled_at_ns = monotonic_ns();
	uint64_t wait_ns = is_behind ? 1
				     : MIN(SHORTEST_POLL_NS + (now_ns - patcher->requested_at_ns) /
								      QUIET_PER_POLL,
					   LONGEST_POLL_NS);

	learn_returns(patcher, now_ns);
	if (now_ns >= patcher->reaped_at_ns + REAP_INTERVAL_NS) {
		arena_reap(patcher->arena);
		patcher->reaped_at_ns = now_ns;
	}
	timerfd_settime(
		patcher->timer_fd, 0,
		&(struct itimerspec){
			.it_value = timespec_from_ns(
				patcher->state == ENGINE_COUNTING || is_behind ? wait_ns : 0) },
		NULL);
	return error;
}
