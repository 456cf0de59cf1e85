#include "target/members.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/lookup.h"
#include "target/btf.h"
#include "target/kernel.h"
#include "tracker.skel.h"

struct watched {
	struct key key;
	int pidfd;
};

static int keep_notice(void *context, void *data, size_t size)
{
	struct members *members = context;

	if (size == sizeof(struct notice))
		memcpy(ARRAY_APPEND(members->notices, members->notice_count), data, size);
	return 0;
}

static int load(struct members *members, const struct members_options *options,
		const struct btf_subset *types)
{
	struct stat namespace;

	if (stat("/proc/self/ns/pid", &namespace))
		return log_error(errno, "cannot read /proc/self/ns/pid: %s; mount /proc",
				 strerror(errno));
	struct tracker_bpf *bpf = members->bpf = tracker_bpf__open_opts(&types->options);

	if (!bpf)
		return kernel_fail(errno, "open the BPF programs");
	bpf->rodata->hold_limit_ns = options->hold_limit_ns;
	bpf->rodata->follow_children = options->children;
	bpf->rodata->tell_of_children = options->tells_of_children;
	bpf->data_tracker->tracker = (struct tracker_state){
		.pid_namespace_inode = (uint32_t) namespace.st_ino,
		.own_pid = (uint32_t)getpid(),
		.withdrawals = 1,
	};
	if (options->has_multi_links)
		bpf_program__set_expected_attach_type(bpf->progs.on_hook, ATTACH_UPROBE_MULTI);
	members->kernel_types = btf__load_vmlinux_btf();
	if (!members->kernel_types || btf_subset_fill(types, members->kernel_types, bpf->obj) ||
	    tracker_bpf__load(bpf))
		return kernel_fail(errno, "load the BPF programs");
	members->state = &bpf->data_tracker->tracker;
	members->hook_program = bpf_program__fd(bpf->progs.on_hook);
	members->fd = bpf_map__fd(bpf->maps.notices);
	members->ring = ring_buffer__new(members->fd, keep_notice, members, NULL);
	return members->ring ? 0 : kernel_fail(errno, "map the ring buffer");
}

/* Not at the load: after a run that has just ended, this waits for a grace period. */
int members_start(struct members *members)
{
	return members->bpf && tracker_bpf__attach(members->bpf)
		       ? kernel_fail(errno, "hook the scheduler")
		       : 0;
}

void members_stop(struct members *members)
{
	if (members && members->bpf)
		tracker_bpf__detach(members->bpf);
}

static int open_set(struct members *members)
{
	members->state = alloc_zeroed(1, sizeof(*members->state));
	members->pidfds = alloc_zeroed(1, sizeof(*members->pidfds));
	members->hook_program = -1;
	members->fd = epoll_create1(EPOLL_CLOEXEC);
	return members->fd < 0 ? log_error(errno, "cannot watch processes: %s", strerror(errno))
			       : 0;
}

int members_open(const struct members_options *options, struct members **opened)
{
	struct members *members = alloc_zeroed(1, sizeof(*members));
	struct btf_subset types;

	btf_subset_open(&types);
	int error = options->hold_limit_ns ? load(members, options, &types) : open_set(members);

	btf_subset_close(&types);
	if (error)
		members_close(members);
	*opened = error ? NULL : members;
	return error;
}

void members_close(struct members *members)
{
	if (members && members->pidfds) {
		for (size_t i = 0; i < members->pidfds->count; i++)
			close(((struct watched *)members->pidfds->items[i])->pidfd);
		map_free(members->pidfds);
		free(members->pidfds);
		free(members->state);
		close(members->fd);
	} else if (members) {
		btf__free(members->kernel_types);
		ring_buffer__free(members->ring);
		tracker_bpf__destroy(members->bpf);
		free(members->notices);
	}
	free(members);
}

int members_share(struct members *members, struct bpf_object *object,
		  const struct btf_subset *types)
{
	const struct tracker_bpf *bpf = members->bpf;
	const struct bpf_map *shared[] = { bpf->maps.processes,  bpf->maps.checked_changes,
					   bpf->maps.notices,    bpf->maps.held,
					   bpf->maps.unmeasured, bpf->maps.data_tracker };
	struct btf *kernel = members->kernel_types ?: btf__load_vmlinux_btf();
	int error = kernel ? btf_subset_fill(types, kernel, object) : -errno;

	/* They take 6 MB, and libbpf is about to read its own copy. */
	btf__free(kernel);
	members->kernel_types = NULL;
	for (size_t i = 0; !error && i < ARRAY_SIZE(shared); i++)
		error = bpf_map__reuse_fd(
			bpf_object__find_map_by_name(object, bpf_map__name(shared[i])),
			bpf_map__fd(shared[i]));
	return error ? kernel_fail(-error, "share the tracker's maps") : 0;
}

static int processes_fd(const struct members *members)
{
	return bpf_map__fd(members->bpf->maps.processes);
}

static struct watched *find_watched(const struct members *members, int pid)
{
	return map_find(members->pidfds, (struct key){ (uint64_t)pid, 0 });
}

/* Returns 0, or -1 with errno set, as bpf_map_update_elem() does. */
static int watch(struct members *members, int pid)
{
	/* The other half is for the engines and the report. */
	bool is_full = members->pidfds->count >= (size_t)getdtablesize() / 2;

	members->state->dropped += is_full;
	errno = EEXIST;
	int pidfd = is_full || find_watched(members, pid) ? -1 : pidfd_open(pid, 0);

	if (pidfd < 0)
		return -1;
	struct watched *watched =
		map_add(members->pidfds, (struct key){ (uint64_t)pid, 0 }, sizeof(*watched));
	watched->pidfd = pidfd;
	return epoll_ctl(members->fd, EPOLL_CTL_ADD, pidfd,
			 &(struct epoll_event){ EPOLLIN | EPOLLONESHOT, { .fd = pid } });
}

int members_add(struct members *members, int pid, bool from_exec)
{
	struct tracker_state *state = members->state;
	uint64_t exec_id = from_exec ? 0 : __atomic_add_fetch(&state->last_id, 1, __ATOMIC_RELAXED);
	struct process process = { .exec_id = exec_id, .code_change = exec_id };

	if (from_exec)
		state->launched_pid = (uint32_t)pid;
	__atomic_add_fetch(&state->processes, 1, __ATOMIC_RELAXED);
	if (members->bpf ? !bpf_map_update_elem(processes_fd(members), &pid, &process, BPF_NOEXIST)
			 : !watch(members, pid))
		return 0;
	__atomic_sub_fetch(&state->processes, 1, __ATOMIC_RELAXED);
	/* Older kernels call a process invalid that has been reaped while its id is in use. */
	if (errno == EEXIST || (!members->bpf && (errno == ESRCH || errno == EINVAL)))
		return 0;
	return kernel_fail(errno, "mark the process");
}

void members_add_cgroup(struct members *members, uint64_t parent_id, const char *name)
{
	struct tracker_state *state = members->state;

	snprintf(state->service_name, sizeof(state->service_name), "%s", name);
	__atomic_store_n(&state->service_parent_id, parent_id, __ATOMIC_SEQ_CST);
}

void members_remove(struct members *members, int pid)
{
	struct watched *watched = members->bpf ? NULL : find_watched(members, pid);

	if (watched) {
		close(watched->pidfd);
		map_remove(members->pidfds, watched);
	}
	if (watched || (members->bpf && !bpf_map_delete_elem(processes_fd(members), &pid)))
		__atomic_sub_fetch(&members->state->processes, 1, __ATOMIC_RELAXED);
}

bool members_has(const struct members *members, int pid)
{
	return members->bpf
		       ? !bpf_map_lookup_elem(processes_fd(members), &pid, &(struct process){ 0 })
		       : find_watched(members, pid) != NULL;
}

int *members_list(const struct members *members, size_t *count)
{
	int *pids = NULL;

	*count = 0;
	for (size_t i = 0; !members->bpf && i < members->pidfds->count; i++)
		*ARRAY_APPEND(pids, *count) = (int)((struct key *)members->pidfds->items[i])->first;
	if (!members->bpf)
		return pids;
	uint32_t found = bpf_map__max_entries(members->bpf->maps.processes), position;
	struct process *processes = alloc_zeroed(found, sizeof(*processes));

	pids = alloc_zeroed(found, sizeof(*pids));
	int error = bpf_map_lookup_batch(processes_fd(members), NULL, &position, pids, processes,
					 &found, NULL);
	*count = !error || error == -ENOENT ? found : 0;
	free(processes);
	return pids;
}

uint64_t members_code_change(const struct members *members, int pid)
{
	struct process process = { 0 };
	uint64_t checked = 0;

	if (members->bpf)
		bpf_map_lookup_elem(processes_fd(members), &pid, &process);
	if (process.code_change)
		bpf_map_lookup_elem(bpf_map__fd(members->bpf->maps.checked_changes), &pid,
				    &checked);
	return checked == process.code_change ? 0 : process.code_change;
}

void members_permit(struct members *members, int pid, uint64_t code_change)
{
	int map_fd = bpf_map__fd(members->bpf->maps.checked_changes);

	bpf_map_update_elem(map_fd, &pid, &code_change, BPF_ANY);
	/* Its exit, which deletes the entry, may have come first. */
	if (!members_has(members, pid))
		bpf_map_delete_elem(map_fd, &pid);
}

struct notice *members_notices(struct members *members, size_t *count)
{
	if (members->bpf)
		ring_buffer__consume(members->ring);
	for (struct epoll_event end; !members->bpf && epoll_wait(members->fd, &end, 1, 0) == 1;)
		members_remove(members, end.data.fd);
	struct notice *notices = members->notices;

	*count = members->notice_count;
	members->notices = NULL;
	members->notice_count = 0;
	return notices;
}

void members_release(struct members *members, const struct notice *notice)
{
	if (notice->ticket)
		__atomic_store_n(&members->state->released[notice->ticket % HOLD_PLACES],
				 notice->ticket, __ATOMIC_SEQ_CST);
}

static uint64_t misses_of(const struct bpf_program *program)
{
	struct bpf_prog_info info = { 0 };

	bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &(uint32_t){ sizeof(info) });
	return info.recursion_misses;
}

struct skipped_programs members_skipped(const struct members *members)
{
	const struct tracker_bpf *bpf = members->bpf;

	if (!bpf)
		return (struct skipped_programs){ 0 };
	return (struct skipped_programs){ misses_of(bpf->progs.on_fork),
					  misses_of(bpf->progs.on_exec),
					  misses_of(bpf->progs.on_exit) };
}
