// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * The scheduler's hooks for `sample --off-cpu`. They time each wait of the sampled threads, and
 * send the long ones and a sample of the others, each with its stack.
 *
 * From Linux 6.16 a hook runs in the thread as its wait ends, so a stack is copied only if it is
 * sent. Before that, it has to be copied as the wait begins, for a random part of the waits.
 */
#include "waiters.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

#define KEEP_SAMPLE 1

/* Roughly what a stack costs to copy and to unwind, and the share of one CPU that each may take. */
#define COPY_NS 500
#define COPY_BYTES_PER_NS 8
#define UNWIND_NS 3000
#define UNWIND_BYTES_PER_NS 4
#define SHARE_INVERTED 40
/* Each step of debt halves the chances. */
#define UNWIND_STEP_NS (1ULL << 27)
#define COPY_STEP_NS (1ULL << 22)
#define MAX_STEPS 20
#define MAX_LONG_NS 1000000000ULL
#define LEAST_GAP_NS 1024ULL
#define PLACE_BITS 10
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL
#define CGROUP_VERDICTS 1024

const volatile bool sees_resumes = false;
const volatile bool misses_switch_ins = false; /* for tests */

/* A cgroup's id, and in the lowest bit whether it is the service's. */
__u64 cgroup_verdicts[CGROUP_VERDICTS];

/* For the copies that are taken as waits begin. */
struct copier {
	__u64 paid_until_ns;
	__u64 waited_ns[1 << PLACE_BITS]; /* when the last wait in each place began */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct copier);
} copiers SEC(".maps");

static __always_inline __u64 steps_of_debt(__u64 paid_until_ns, __u64 now_ns, __u64 step_ns)
{
	__u64 steps = paid_until_ns > now_ns ? (paid_until_ns - now_ns) / step_ns : 0;

	return steps < MAX_STEPS ? steps : MAX_STEPS;
}

static __always_inline void pay(__u64 *paid_until_ns, __u64 now_ns, __u64 cost_ns)
{
	if (*paid_until_ns < now_ns)
		*paid_until_ns = now_ns;
	add(paid_until_ns, SHARE_INVERTED * cost_ns);
}

/* A wait of this length is sent in any case. */
static __always_inline __u64 long_wait_ns(__u64 now_ns)
{
	__u64 ns = control.least_long_ns
		   << steps_of_debt(READ_ONCE(control.paid_until_ns), now_ns, UNWIND_STEP_NS);

	return ns < MAX_LONG_NS ? ns : MAX_LONG_NS;
}

/*
 * The time that a wait is to stand for, or 0. A thread's short waits are laid end to end and cut
 * into windows, and the wait at a random point of each stands for all of it. So the weights add up
 * to the time waited, and no rhythm of the program's can favour a wait.
 */
static __always_inline __u64 weigh(struct waiter *waiter, __u64 ns, __u64 long_ns)
{
	if (ns >= long_ns)
		return ns;
	/* Once the point is passed, its distance has wrapped round. */
	__u64 weight_ns = waiter->point_ns < ns ? waiter->window_ns : 0;

	if (ns > waiter->left_ns) {
		ns -= waiter->left_ns;
		waiter->window_ns = waiter->left_ns = long_ns;
		waiter->point_ns = bpf_get_prandom_u32() * long_ns >> 32;
		weight_ns += waiter->point_ns < ns ? long_ns : 0;
	}
	waiter->point_ns -= ns;
	waiter->left_ns -= ns;
	return weight_ns;
}

static __always_inline void send_and_pay(struct wait_record *record, __u64 slot)
{
	__u64 bytes = wait_send(record, slot);

	capture_release(slot);
	pay(&control.paid_until_ns, record->time_ns, UNWIND_NS + bytes / UNWIND_BYTES_PER_NS);
}

/* With `has_resumed`, the thread is the current one, and has not run since. */
static __always_inline void send_wait(struct waiter *waiter, struct task_struct *task,
				      __u64 until_ns, __u64 weight_ns, bool has_resumed)
{
	struct wait_record record = { .since_ns = waiter->since_ns, .until_ns = until_ns };
	__u64 ns = until_ns - record.since_ns, limit_ns = waiter->limit_ns, slot;

	if (!wait_describe(waiter, task, &record))
		return;
	if (waiter->known_ns == record.since_ns) {
		wait_send(&record, 0);
		return;
	}
	if (has_resumed) {
		record.reason = waiter_reason(CURRENT, waiter->state);
		limit_ns = poll_limit_ns(CURRENT);
		slot = capture_take(CURRENT, CAPTURE_SAMPLE, find_goroutine(CURRENT));
	} else {
		record.reason = waiter->reason;
		record.has_no_stack |= waiter->is_new;
		slot = __sync_lock_test_and_set(&waiter->slot, 0);
	}
	if (record.reason == WAIT_POLL && poll_ran_out(limit_ns, ns))
		record.reason = WAIT_SLEEP;
	record.weight_ns = weight_ns == ns ? 0 : weight_ns;
	send_and_pay(&record, slot);
}

/* Whether a scan has met the wait does not depend on whether it was copied, so this has no bias. */
static __always_inline void end_wait(struct waiter *waiter, struct task_struct *task,
				     __u64 until_ns, bool has_resumed)
{
	if (until_ns < waiter->since_ns)
		until_ns = waiter->since_ns;
	__u64 ns = (until_ns - waiter->since_ns) * (has_resumed ? 1 : waiter->one_in);
	bool is_known = READ_ONCE(waiter->known_ns) == waiter->since_ns;
	__u64 weight_ns = is_known ? 0 : weigh(waiter, ns, long_wait_ns(until_ns));

	if (is_known || weight_ns)
		send_wait(waiter, task, until_ns, weight_ns, has_resumed);
	waiter_release_slot(waiter);
	waiter->since_ns = 0;
}

/* Tells apart the places where threads wait, as well as can be done without their stacks. */
static __always_inline __u64 place_of_current(void)
{
	const registers *saved = saved_registers(CURRENT);
	__u64 ip = 0, sp = 0;

	bpf_probe_read_kernel(&ip, sizeof(ip), (const void *)saved + REGISTERS_IP_OFFSET);
	bpf_probe_read_kernel(&sp, sizeof(sp), &saved->sp);
	return (ip ^ sp) * GOLDEN_RATIO >> (64 - PLACE_BITS);
}

/* The chance grows with the time since the last wait in that place, which favours rare ones. */
static __always_inline void copy_by_chance(struct waiter *waiter, __u64 now_ns)
{
	struct copier *copier = bpf_map_lookup_elem(&copiers, &(__u32){ 0 });
	__u64 place = place_of_current();

	if (!copier)
		return;
	__u64 gap_ns = now_ns - copier->waited_ns[place];
	__u64 sure_gap_ns = LEAST_GAP_NS
			    << steps_of_debt(copier->paid_until_ns, now_ns, COPY_STEP_NS);
	__u32 one_in = sure_gap_ns / (gap_ns + LEAST_GAP_NS) + 1;

	copier->waited_ns[place] = now_ns;
	if (bpf_get_prandom_u32() % one_in)
		return;
	waiter->one_in = one_in;
	waiter->reason = waiter_reason(CURRENT, waiter->state);
	waiter->limit_ns = poll_limit_ns(CURRENT);
	waiter->slot = capture_take(CURRENT, CAPTURE_WAIT, find_goroutine(CURRENT));

	const struct capture *capture = capture_at(waiter->slot);
	pay(&copier->paid_until_ns, now_ns,
	    COPY_NS + (capture ? capture->bytes / COPY_BYTES_PER_NS : 0));
}

VERIFIED_ONCE int is_current_in_service(void)
{
	struct cgroup *cgroup =
		((struct task_struct___cgroups *)bpf_get_current_task_btf())->cgroups->dfl_cgrp;
	__u64 id = cgroup->kn->id, *kept = &cgroup_verdicts[id % CGROUP_VERDICTS];
	__u64 verdict = READ_ONCE(*kept);

	if (verdict >> 1 != id)
		*kept = verdict = id << 1 | is_in_service(&control.scope_of, cgroup);
	return (int)(verdict & 1);
}

/* A thread joins a cgroup, or leaves it, when it next leaves its CPU. */
static __always_inline struct waiter *current_waiter(struct task_struct *task, bool *is_wanted)
{
	struct waiter *waiter = is_kernel_thread(task) ? NULL : waiter_of(task);

	if (control.scope == OFF_CPU_PROCESSES || is_kernel_thread(task))
		*is_wanted = waiter;
	else
		*is_wanted = control.scope == OFF_CPU_MACHINE || is_current_in_service();
	return waiter;
}

/* Its mappings must be read now: by the end of its first wait, it may be about to exit. */
static __always_inline void tell_of_newcomer(struct task_struct *task)
{
	struct wait_record record = { .pid = process_id(task) };

	if (record.pid)
		wait_send(&record, 0);
}

/* Returns the time, or 0 if the thread is not followed. */
VERIFIED_ONCE __u64 switch_off(__u32 state)
{
	struct task_struct *task = bpf_get_current_task_btf();
	bool is_wanted;
	struct waiter *waiter = current_waiter(task, &is_wanted);

	is_wanted &= !(state & TASK_DEAD);
	if (!waiter && is_wanted) {
		waiter = waiter_add(task);
		if (waiter && control.scope == OFF_CPU_CGROUP)
			tell_of_newcomer(task);
	}
	if (!waiter)
		return 0;
	__u64 now_ns = bpf_ktime_get_ns();

	if (waiter->since_ns)
		end_wait(waiter, task, waiter_missed_end_ns(waiter, task, now_ns), false);
	if (!is_wanted) {
		waiter_remove(task, waiter);
		return now_ns;
	}
	waiter_begin(waiter, task, state, task->se.sum_exec_runtime, now_ns);
	if (!sees_resumes)
		copy_by_chance(waiter, now_ns);
	return now_ns;
}

/* A tracepoint's context is its arguments, one word each. */
SEC("raw_tp/sched_switch")
int on_switch(__u64 *arguments)
{
	struct task_struct *next = (void *)arguments[2];
	bool is_runnable = (__u8)arguments[0] || !bpf_get_current_task_btf()->__state;

	/* The state is the one that the scheduler acted on: a waker may have changed the task's. */
	__u64 now_ns = switch_off(is_runnable ? 0 : (__u32)arguments[3]);
	struct waiter *waiter = misses_switch_ins ? NULL : waiter_at(next);

	if (!waiter || !waiter->since_ns)
		return 0;
	/* The wait ends here, since a sample that falls due in the switch goes to this thread. */
	waiter->arrived_ns = now_ns ?: bpf_ktime_get_ns();
	if (!sees_resumes && waiter->tgid == BPF_CORE_READ(next, tgid))
		end_wait(waiter, next, waiter->arrived_ns, false);
	return 0;
}

SEC("raw_tp/sched_exit_tp")
int on_resume(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct waiter *waiter = is_kernel_thread(task) ? NULL : waiter_of(task);

	if (waiter && waiter->since_ns)
		end_wait(waiter, task, waiter->arrived_ns ?: bpf_ktime_get_ns(), true);
	return 0;
}

SEC("raw_tp/sched_wakeup")
int on_wakeup(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct waiter *waiter = waiter_at(task);

	if (waiter && waiter->since_ns && !waiter->woken_ns)
		waiter_wake(waiter, task, bpf_ktime_get_ns());
	return 0;
}

/* It runs in the parent. A fork's tracepoint can be preempted, and is then skipped for others. */
SEC("raw_tp/sched_wakeup_new")
int on_new_thread(__u64 *arguments)
{
	struct task_struct *parent = bpf_get_current_task_btf(), *child = (void *)arguments[0];
	bool is_wanted;

	current_waiter(parent, &is_wanted);
	if (!is_wanted || (!control.follows_children && BPF_CORE_READ(child, tgid) != parent->tgid))
		return 0;
	struct waiter *waiter = waiter_add(child);

	if (!waiter)
		return 0;
	waiter_begin(waiter, child, 0, 0, bpf_ktime_get_ns());
	waiter->reason = WAIT_RUN_QUEUE;
	waiter->one_in = 1;
	waiter->is_new = true;
	return 0;
}

/* Samples come from each CPU's timer, since a thread's own would be set again at each switch. */
SEC("perf_event")
int on_sample(void *context)
{
	bool is_wanted;

	current_waiter(bpf_get_current_task_btf(), &is_wanted);
	return is_wanted ? KEEP_SAMPLE : 0;
}
