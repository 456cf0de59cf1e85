#include "engine/sample/scheduler.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/system.h"
#include "engine/stacks/reasons.h"
#include "off_cpu.skel.h"
#include "off_cpu_scan.skel.h"
#include "target/btf.h"

/* That many of the largest records fit into the ring several times. */
#define RECORDS_PER_READ 32
/* A record that another CPU is still writing holds up those behind it. */
#define SCAN_PATIENCE_NS NS_PER_SECOND
#define SCAN_INTERVAL_NS (100 * NS_PER_MS)
#define SCAN_SHARE_INVERTED 100

struct scheduler {
	struct off_cpu_bpf *hooks;
	struct off_cpu_scan_bpf *scan;
	struct off_cpu_control *control;
	struct ring_buffer *ring;
	wait_visitor *visit;
	void *context;
	uint64_t until_ns;
	/* libbpf cannot leave a record in the ring, so the first that is too new waits here. */
	struct wait_record *held;
	size_t held_size;
	uint64_t scanned_count, scan_at_ns;
	bool has_run;
};

static void visit(struct scheduler *scheduler, const struct wait_record *record, size_t size)
{
	scheduler->scanned_count += record->is_scanned;
	scheduler->visit(scheduler->context, record, size);
}

static int on_record(void *context, void *data, size_t size)
{
	struct scheduler *scheduler = context;
	const struct wait_record *record = data;

	if (size < sizeof(*record) || size > BRIEF_BYTES)
		return 0;
	if (record->time_ns <= scheduler->until_ns) {
		visit(scheduler, record, size);
		return 0;
	}
	memcpy(scheduler->held, record, size);
	scheduler->held_size = size;
	return -EAGAIN;
}

static int load_hooks(struct scheduler *scheduler, const struct btf *kernel,
		      const struct btf_subset *types)
{
	struct off_cpu_bpf *hooks = scheduler->hooks = off_cpu_bpf__open_opts(&types->options);

	if (!hooks)
		return -errno;
	hooks->rodata->captures_stacks = true;
	hooks->rodata->misses_switch_ins = kernel_hides("switch-ins");
	hooks->rodata->sees_resumes =
		!kernel_hides("switch-ins") && !kernel_hides("sched-exit") &&
		btf__find_by_name_kind(kernel, "btf_trace_sched_exit_tp", BTF_KIND_TYPEDEF) > 0;
	reasons_of_syscalls(hooks->rodata->syscall_waits);
	bpf_program__set_autoload(hooks->progs.on_resume, hooks->rodata->sees_resumes);
	bpf_map__set_value_size(hooks->maps.capture_pool, POOL_BYTES);
	bpf_map__set_map_flags(hooks->maps.capture_pool, BPF_F_MMAPABLE);
	return btf_subset_fill(types, kernel, hooks->obj) ?: off_cpu_bpf__load(hooks);
}

static int load_scan(struct scheduler *scheduler, const struct btf *kernel,
		     const struct btf_subset *types)
{
	const struct off_cpu_bpf *hooks = scheduler->hooks;
	const struct bpf_map *shared[] = { hooks->maps.waiters, hooks->maps.wait_records,
					   hooks->maps.capture_pool, hooks->maps.data_control };
	struct off_cpu_scan_bpf *scan = scheduler->scan =
		off_cpu_scan_bpf__open_opts(&types->options);

	if (!scan)
		return -errno;
	scan->rodata->captures_stacks = true;
	reasons_of_syscalls(scan->rodata->syscall_waits);
	int error = btf_subset_fill(types, kernel, scan->obj);

	for (size_t i = 0; !error && i < ARRAY_SIZE(shared); i++)
		error = bpf_map__reuse_fd(
			bpf_object__find_map_by_name(scan->obj, bpf_map__name(shared[i])),
			bpf_map__fd(shared[i]));
	return error ?: off_cpu_scan_bpf__load(scan) ?: off_cpu_scan_bpf__attach(scan);
}

static int load(struct scheduler *scheduler)
{
	struct btf *kernel = btf__load_vmlinux_btf();
	struct btf_subset types[2];
	int error = kernel ? 0 : -errno;

	btf_subset_open(&types[0]);
	btf_subset_open(&types[1]);
	error = error ?: load_hooks(scheduler, kernel, &types[0]);
	error = error ?: load_scan(scheduler, kernel, &types[1]);
	btf_subset_close(&types[0]);
	btf_subset_close(&types[1]);
	btf__free(kernel);
	if (error == -EPERM && kernel_check_bpf())
		return log_error(EPERM, "cannot sample off the CPU: %s", kernel_check_bpf());
	return error ? kernel_fail(-error, "load the BPF programs of --off-cpu") : 0;
}

static int set_scope(struct off_cpu_control *control, const struct tracker *tracker)
{
	const struct scope *scope = tracker->scope;
	struct tracker_state *of = &control->scope_of;
	struct stat namespace;

	if (stat("/proc/self/ns/pid", &namespace))
		return log_error(errno, "cannot read /proc/self/ns/pid: %s; mount /proc",
				 strerror(errno));
	of->pid_namespace_inode = (uint32_t) namespace.st_ino;
	control->scope = scope->count         ? OFF_CPU_PROCESSES
			 : scope->cgroup.path ? OFF_CPU_CGROUP
					      : OFF_CPU_MACHINE;
	control->follows_children = tracker->options.children || !scope->count;
	if (scope->cgroup.path) {
		of->service_parent_id = scope->cgroup.parent_id;
		snprintf(of->service_name, sizeof(of->service_name), "%s", scope->cgroup.name);
	}
	return 0;
}

int scheduler_open(const struct tracker *tracker, wait_visitor *visitor, void *context,
		   struct scheduler **opened)
{
	struct scheduler *scheduler = *opened = alloc_zeroed(1, sizeof(*scheduler));
	const char *lack = kernel_check_privileges() ?: kernel_check_btf();

	scheduler->visit = visitor;
	scheduler->context = context;
	scheduler->held = alloc_zeroed(1, BRIEF_BYTES);
	if (lack)
		return log_error(
			EPERM,
			"cannot sample off the CPU: %s. Without --off-cpu, sampling needs no BPF",
			lack);
	int error = load(scheduler);

	if (error)
		return error;
	scheduler->control = &scheduler->hooks->data_control->control;
	scheduler->ring = ring_buffer__new(scheduler_fd(scheduler), on_record, scheduler, NULL);
	return scheduler->ring ? set_scope(scheduler->control, tracker)
			       : kernel_fail(errno, "map the ring buffer");
}

void scheduler_close(struct scheduler *scheduler)
{
	if (!scheduler)
		return;
	ring_buffer__free(scheduler->ring);
	off_cpu_scan_bpf__destroy(scheduler->scan);
	off_cpu_bpf__destroy(scheduler->hooks);
	free(scheduler->held);
	free(scheduler);
}

int scheduler_fd(const struct scheduler *scheduler)
{
	return bpf_map__fd(scheduler->hooks->maps.wait_records);
}

int scheduler_filter(const struct scheduler *scheduler)
{
	return bpf_program__fd(scheduler->hooks->progs.on_sample);
}

void scheduler_follow(struct scheduler *scheduler, int pid, bool follows)
{
	if (pid > 0 && pid < OFF_CPU_PIDS && follows != scheduler_follows(scheduler, pid))
		scheduler->scan->bss->followed[pid / 8] ^= 1U << pid % 8;
}

bool scheduler_follows(const struct scheduler *scheduler, int pid)
{
	return pid > 0 && pid < OFF_CPU_PIDS && isset(scheduler->scan->bss->followed, pid);
}

/* Waits have ended and threads have gone while the hooks were off. */
static int forget_threads(const struct scheduler *scheduler)
{
	int waiters = bpf_map__fd(scheduler->hooks->maps.waiters);
	void *owners = mmap(NULL, POOL_OWNER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_map__fd(scheduler->hooks->maps.capture_pool), 0);
	uint64_t key, next;

	if (owners == MAP_FAILED)
		return -errno;
	memset(owners, 0, POOL_OWNER_BYTES);
	munmap(owners, POOL_OWNER_BYTES);
	/* A search for the first key starts at the table's beginning each time. */
	for (bool has_key = !bpf_map_get_next_key(waiters, NULL, &key); has_key; key = next) {
		next = 0;
		has_key = !bpf_map_get_next_key(waiters, &key, &next);
		bpf_map_delete_elem(waiters, &key);
	}
	return 0;
}

int scheduler_start(struct scheduler *scheduler, uint64_t period_ns)
{
	int error = scheduler->has_run ? forget_threads(scheduler) : 0;

	scheduler->has_run = true;
	scheduler->control->least_long_ns = period_ns;
	error = error ?: off_cpu_bpf__attach(scheduler->hooks);
	return error ? kernel_fail(-error, "hook the scheduler") : 0;
}

void scheduler_stop(struct scheduler *scheduler)
{
	off_cpu_bpf__detach(scheduler->hooks);
}

int scheduler_scan(struct scheduler *scheduler, bool is_whole, void (*drain)(void *context))
{
	int fd = bpf_iter_create(bpf_link__fd(scheduler->scan->links.on_task));
	uint64_t start_ns = thread_cpu_ns(), due_count = scheduler->scanned_count;
	int error = fd < 0 ? errno : 0;

	scheduler->control->scans_known = is_whole;
	for (ssize_t count = 1; count && !error;) {
		char marks[RECORDS_PER_READ];

		count = read(fd, marks, sizeof(marks));
		error = count < 0 && errno != EAGAIN && errno != EINTR ? errno : 0;
		due_count += MAX(count, 0);
		for (uint64_t limit_ns = monotonic_ns() + SCAN_PATIENCE_NS;
		     scheduler->scanned_count < due_count && monotonic_ns() < limit_ns;)
			drain(scheduler->context);
	}
	if (fd >= 0)
		close(fd);
	if (!is_whole)
		scheduler->scan_at_ns =
			monotonic_ns() +
			MAX(SCAN_INTERVAL_NS, SCAN_SHARE_INVERTED * (thread_cpu_ns() - start_ns));
	return error ? kernel_fail(error, "look at the threads that wait") : 0;
}

bool scheduler_is_scan_due(const struct scheduler *scheduler)
{
	return (!scheduler->hooks->rodata->sees_resumes ||
		scheduler->control->scope == OFF_CPU_CGROUP) &&
	       monotonic_ns() >= scheduler->scan_at_ns;
}

void scheduler_drain(struct scheduler *scheduler, uint64_t until_ns)
{
	if (scheduler->held_size && scheduler->held->time_ns > until_ns)
		return;
	if (scheduler->held_size)
		visit(scheduler, scheduler->held, scheduler->held_size);
	scheduler->held_size = 0;
	scheduler->until_ns = until_ns;
	ring_buffer__consume(scheduler->ring);
}

struct scheduler_losses scheduler_losses(const struct scheduler *scheduler)
{
	return (struct scheduler_losses){ scheduler->control->lost,
					  scheduler->control->lacks_threads };
}

void scheduler_forget_lost_waits(struct scheduler *scheduler)
{
	scheduler->control->lost = 0;
}
