/* Runs before each sample is written, and notes what uprobes have changed in the thread's stack. */
#include "pending_returns.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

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
	struct returns_note *note = bpf_map_lookup_elem(&scratch, &(__u32){ 0 });

	if (!note)
		return KEEP_SAMPLE;
	__u64 bytes = returns_note_fill((struct task_struct *)bpf_get_current_task(), note);

	if (note->count || note->stepped_ip)
		bpf_perf_event_output(context, &rings, BPF_F_CURRENT_CPU, note, bytes);
	return KEEP_SAMPLE;
}
