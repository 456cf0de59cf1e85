/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The last look for a process's probes, at its exit: user space would come too late for it. */
#pragma once

#include "presence_maps.h"
#include "state.h"

struct {
	GROWING_MAP(struct layout);
	__uint(value_size, sizeof(struct probed_pages));
	__uint(max_entries, MAX_LAYOUTS + 1);
} probed_pages SEC(".maps");

/* A set of probes, each of which stands for its page. */
struct {
	GROWING_MAP(__u32);
	__uint(value_size, sizeof(__u32));
	__uint(max_entries, 4 * MAX_PROBED_PAGES);
} missing_probes SEC(".maps");

/* A page that cannot be read has not run since it was discarded, and so has hidden no call. */
static long check_page(__u32 index, struct probed_pages **pages)
{
	__u64 found[2], at = index;

	barrier_var(at);
	if (at >= MAX_PROBED_PAGES)
		return 1;
	const struct probed_page *page = &(*pages)->items[at];
	__u32 probe = page->probe;

	if (!bpf_probe_read_user(found, sizeof(found), (const void *)page->address) &&
	    found[0] == page->original[0] && found[1] == page->original[1])
		insert(&missing_probes, &probe, &probe, BPF_ANY);
	return 0;
}

/* Before Linux 6.16, the thread has no memory any more at this tracepoint. */
static __always_inline void presence_check_at_exit(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (BPF_CORE_READ(task, signal, live.counter))
		return;
	struct layout layout = { BPF_CORE_READ(task, mm, end_code),
				 BPF_CORE_READ(task, mm, start_stack) };
	if (!layout.start_stack)
		return;
	struct probed_pages *pages = bpf_map_lookup_elem(&probed_pages, &layout);

	if (!pages)
		pages = bpf_map_lookup_elem(&probed_pages, &(struct layout){ 0 });
	if (!pages || pages->generation != control.generation)
		return;
	__u32 pid = current_pid();

	if (bpf_map_lookup_elem(&processes, &pid))
		bpf_loop(pages->count, check_page, &pages, 0);
}
