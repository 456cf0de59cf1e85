/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Ids of tasks, as another pid namespace sees them. */
#pragma once

#include "common.h"

struct pid_search {
	struct upid *numbers;
	__u32 inode, found;
};

static long match_namespace(__u32 level, struct pid_search *search)
{
	/* Not const: BPF_CORE_READ declares an uninitialised variable of the field's type. */
	struct upid *number =
		(void *)search->numbers + (__u64)level * bpf_core_type_size(struct upid);

	if (BPF_CORE_READ(number, ns, ns.inum) != search->inode)
		return 0;
	search->found = BPF_CORE_READ(number, nr);
	return 1;
}

/* A task's id in the pid namespace with that inode, or 0 if it has none there. */
static __always_inline __u32 id_in_namespace(struct task_struct *task, __u32 inode)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct pid_search search = { .numbers = pid->numbers, .inode = inode };

	bpf_loop(BPF_CORE_READ(pid, level) + 1, match_namespace, &search, 0);
	return search.found;
}
