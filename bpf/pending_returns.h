/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What uprobes have changed in a thread's stack. */
#pragma once

#include "kernel.h"
#include "returns_note.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct uprobe_task___sampled {
	unsigned long vaddr;
	struct uprobe *active_uprobe;
	struct return_instance *return_instances;
};

#pragma clang attribute pop

/* Returns how many bytes of the note are in use. */
static __always_inline __u64 returns_note_fill(struct task_struct *task, struct returns_note *note)
{
	struct uprobe_task___sampled *probes = (void *)BPF_CORE_READ(task, utask);
	struct return_instance *instance = probes ? BPF_CORE_READ(probes, return_instances) : NULL;
	__u64 count = 0;

	for (; instance && count < MAX_PENDING_RETURNS; count++) {
		note->pending[count].entry_sp = BPF_CORE_READ(instance, stack);
		note->pending[count].address = BPF_CORE_READ(instance, orig_ret_vaddr);
		instance = BPF_CORE_READ(instance, next);
	}
	note->count = count;
	note->stepped_ip =
		probes && BPF_CORE_READ(probes, active_uprobe) ? BPF_CORE_READ(probes, vaddr) : 0;
	return offsetof(struct returns_note, pending) + count * sizeof(*note->pending);
}
