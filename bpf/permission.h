/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Whether a return address may be replaced in this process. The kernel side withdraws that
 * permission before code can run that user space has not looked at, and only user space gives it
 * back. So a pmbpf that is late costs some calls' figures, and never the target's life.
 */
#pragma once

#include "processes.h"

static __always_inline bool is_permitted(const struct process *process, __u32 pid)
{
	__u64 change = READ_ONCE(process->code_change);
	const __u64 *checked = change ? bpf_map_lookup_elem(&checked_changes, &pid) : NULL;

	return !change || (checked && *checked == change);
}

/* If the ring buffer is full, the next call that is declined asks again. */
static __always_inline void permission_request(struct process *process)
{
	process->awaits_check = !notify(NOTICE_UNCHECKED, 0, 0);
}

/* Call it before the thread returns to the new code. */
static __always_inline void permission_withdraw(struct process *process)
{
	process->code_change = new_id();
	/* This one returns its result, which orders it after the store on any CPU. */
	if (__sync_fetch_and_add(&tracker.withdrawals, 1))
		permission_request(process);
}
