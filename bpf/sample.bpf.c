/* Runs before each sample is written, and notes what uprobes have changed in the thread's stack. */
#include "kernel.h"
#include "returns_note.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct uprobe_task___sampled {
	unsigned long vaddr;
	struct uprobe *active_uprobe;
	struct return_instance *return_instances;
};

#pragma clang attribute pop

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} rings SEC(".maps");

/* The kernel never nests these programs on one CPU. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct returns_note);
} scratch SEC(".maps");

#define KEEP_SAMPLE 1

SEC("perf_event")
int note_returns(void *context)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct uprobe_task___sampled *probes = (void *)BPF_CORE_READ(task, utask);
	struct returns_note *note = bpf_map_lookup_elem(&scratch, &(__u32){ 0 });
	__u64 count = 0;

	if (!probes || !note)
		return KEEP_SAMPLE;

	struct return_instance *instance = BPF_CORE_READ(probes, return_instances);
	for (; instance && count < MAX_PENDING_RETURNS; count++) {
		note->pending[count].entry_sp = BPF_CORE_READ(instance, stack);
		note->pending[count].address = BPF_CORE_READ(instance, orig_ret_vaddr);
		instance = BPF_CORE_READ(instance, next);
	}
	note->count = count;
	note->stepped_ip = BPF_CORE_READ(probes, active_uprobe) ? BPF_CORE_READ(probes, vaddr) : 0;
	if (count || note->stepped_ip)
		bpf_perf_event_output(context, &rings, BPF_F_CURRENT_CPU, note,
				      offsetof(struct returns_note, pending) +
					      count * sizeof(*note->pending));
	return KEEP_SAMPLE;
}
