// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * The patch engine's programs: they add each wait of a thread to the clock that its hook has taken.
 * The target can write to the clocks, so nothing that is read from them is used as an index.
 */
#include "hook_memory.h"
#include "ids.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile __u32 pid_namespace_inode;
const volatile bool follows_children;
const volatile bool misses_switch_ins; /* for tests */

struct task_struct___threads {
	struct thread_struct thread;
} __attribute__((preserve_access_index));

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, HOOK_CLOCKS_BYTES);
	__uint(max_entries, 1);
} clocks SEC(".maps");

struct binding {
	__u64 tag;
	__u32 index, tid;
};

/* By the kernel's own id of a thread. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, __u32);
	__type(value, struct binding);
	__uint(max_entries, 2 * HOOK_CLOCKS);
} bindings SEC(".maps");

static __always_inline struct hook_clocks *all_clocks(void)
{
	const __u32 only = 0;

	return bpf_map_lookup_elem(&clocks, &only);
}

static __always_inline struct hook_clock *clock_of(struct hook_clocks *all, __u32 id)
{
	const struct binding *binding = bpf_map_lookup_elem(&bindings, &id);

	if (!binding)
		return NULL;
	__u64 index = binding->index % HOOK_CLOCKS;
	struct hook_clock *clock = &all->clocks[index];

	return all->tags[index] == binding->tag && clock->tid == binding->tid ? clock : NULL;
}

/* Gives the current thread the clock with that tag, if there is one that no other thread has. */
VERIFIED_ONCE int clock_bind(__u64 tag)
{
	struct hook_clocks *all = all_clocks();
	struct task_struct *task = bpf_get_current_task_btf();
	struct binding binding = { tag, HOOK_CLOCKS, 0 };
	__u64 first = clock_set(tag);
	__u32 id = task->pid;

	if (!all)
		return false;
	for (__u32 i = 0; i < CLOCKS_PER_SET; i++) {
		if (all->tags[first + i] == tag) {
			binding.index = first + i;
			break;
		}
	}
	__u64 index = binding.index;

	barrier_var(index);
	if (index >= HOOK_CLOCKS || all->clocks[index].tid)
		return false;
	all->clocks[index].tid = binding.tid = id_in_namespace(task, pid_namespace_inode);
	return !bpf_map_update_elem(&bindings, &id, &binding, BPF_ANY);
}

/* The key that the hook has for the thread: see thread_key() there. */
static __always_inline __u64 key_of(struct task_struct *task)
{
	struct task_struct___threads *whole = (void *)task;
	__u64 key = BPF_CORE_READ(whole, THREAD_POINTER);

	if (!key && !GO_HAS_THREAD_POINTER) {
		const registers *regs = (const registers *)bpf_task_pt_regs(task);
		const struct go_g *g = (const struct go_g *)registers_goroutine(regs);

		bpf_probe_read_user(&key, sizeof(key), &g->m);
	}
	return key;
}

/* In the task's own pid namespace. */
static __always_inline __u32 own_id(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *number = (void *)pid->numbers +
			      (__u64)BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid);

	return BPF_CORE_READ(number, nr);
}

static __always_inline struct hook_clock *current_clock(struct hook_clocks *all)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct hook_clock *clock = clock_of(all, task->pid);

	if (clock || !task->pid)
		return clock;
	__u32 pid =
		pid_namespace_inode == FIRST_PID_NAMESPACE_INODE
			? (__u32)task->tgid
			: id_in_namespace(BPF_CORE_READ(task, group_leader), pid_namespace_inode);

	if ((task->pid == task->tgid && clock_bind(clock_tag(pid, FIRST_THREAD_KEY))) ||
	    clock_bind(clock_tag(pid, key_of(task))) ||
	    (follows_children && clock_bind(clock_tag(own_id(task), key_of(task)))))
		return clock_of(all, task->pid);
	return NULL;
}

static __always_inline __u64 run_delay_ns(struct task_struct *task)
{
	return bpf_core_field_exists(task->sched_info.run_delay)
		       ? BPF_CORE_READ(task, sched_info.run_delay)
		       : 0;
}

/* How long the task has been on its run queue, which the kernel adds to its delay only later. */
static __always_inline __u64 queued_ns(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->se.cfs_rq) ||
	    !bpf_core_field_exists(task->sched_info.last_queued))
		return 0;
	__u64 since_ns = BPF_CORE_READ(task, sched_info.last_queued);
	__u64 now_ns = BPF_CORE_READ(task, se.cfs_rq, rq, clock);

	return since_ns && now_ns > since_ns ? now_ns - since_ns : 0;
}

/* The wait ended when the thread had run for `ran_ns` less than it has now. */
static __always_inline void clock_end_wait(struct hook_clock *clock, struct task_struct *task,
					   __u64 ran_ns)
{
	__s64 off_ns = (__s64)(bpf_ktime_get_ns() - clock->off_since_ns - ran_ns);

	clock->counts[SLOT_OFF_CPU] += off_ns > 0 ? off_ns : 0;
	clock->counts[HOOK_SLOT_MIGRATIONS] +=
		BPF_CORE_READ(task, se.nr_migrations) - clock->migrations;
	clock->counts[HOOK_SLOT_RUN_QUEUE] +=
		run_delay_ns(task) + queued_ns(task) - clock->run_delay_ns;
	clock->is_off = clock->is_asleep = false;
	clock->sequence++;
}

SEC("raw_tp/sched_switch")
int on_switch(__u64 *arguments)
{
	struct task_struct *previous = bpf_get_current_task_btf(), *next = (void *)arguments[2];
	bool is_preempted = (__u8)arguments[0];
	struct hook_clocks *all = all_clocks();

	if (!all)
		return 0;
	struct hook_clock *clock = current_clock(all);

	if (clock) {
		if (clock->is_off)
			clock_end_wait(clock, previous,
				       previous->se.sum_exec_runtime - clock->runtime_ns);
		clock->off_since_ns = bpf_ktime_get_ns();
		clock->runtime_ns = previous->se.sum_exec_runtime;
		clock->migrations = previous->se.nr_migrations;
		clock->run_delay_ns = run_delay_ns(previous);
		clock->counts[HOOK_SLOT_SWITCHES]++;
		clock->is_asleep = !is_preempted && previous->__state;
		clock->is_off = true;
		clock->sequence++;
		bpf_get_current_comm(clock->name, sizeof(clock->name));
	}
	clock = misses_switch_ins ? NULL : clock_of(all, BPF_CORE_READ(next, pid));
	if (clock && clock->is_off)
		clock_end_wait(clock, next, 0);
	return 0;
}

/* From Linux 6.16. It runs in the thread that comes on, also where the switch was not reported. */
SEC("raw_tp/sched_exit_tp")
int on_resume(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct hook_clocks *all = all_clocks();
	struct hook_clock *clock = all ? clock_of(all, task->pid) : NULL;

	if (clock && clock->is_off)
		clock_end_wait(clock, task, 0);
	return 0;
}

/* What the kernel has counted as waiting for a CPU during a sleep is none: see clock_wake(). */
SEC("raw_tp/sched_wakeup")
int on_wakeup(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct hook_clocks *all = all_clocks();
	struct hook_clock *clock = all ? clock_of(all, BPF_CORE_READ(task, pid)) : NULL;

	if (clock && clock->is_asleep) {
		clock->is_asleep = false;
		clock->run_delay_ns = run_delay_ns(task) + queued_ns(task);
	}
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_thread_exit(__u64 *arguments)
{
	struct hook_clocks *all = all_clocks();
	struct hook_clock *clock = all ? current_clock(all) : NULL;
	__u32 id = bpf_get_current_task_btf()->pid;

	if (!clock)
		return 0;
	bpf_get_current_comm(clock->name, sizeof(clock->name));
	clock->has_ended = true;
	clock->sequence++;
	bpf_map_delete_elem(&bindings, &id);
	return 0;
}
