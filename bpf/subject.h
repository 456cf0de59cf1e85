/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The thread whose stack is copied, or whose wait is explained. That is the current one, but in an
 * object that defines ANY_SUBJECT: its programs may sleep, and so can read any thread's memory.
 */
#pragma once

#include "common.h"

#ifdef ANY_SUBJECT
typedef struct task_struct *subject;

/* A function that is verified on its own cannot take a task. */
#define SUBJECT_FUNCTION static __noinline __attribute__((unused))
#else
typedef __u32 subject;

#define CURRENT 0
#define SUBJECT_FUNCTION VERIFIED_ONCE
#endif

static __always_inline struct task_struct *subject_task(subject who)
{
#ifdef ANY_SUBJECT
	return who;
#else
	return bpf_get_current_task_btf();
#endif
}

/* On failure, `to` is zeroed. */
static __always_inline long subject_read(subject who, void *to, __u64 bytes, __u64 address)
{
#ifdef ANY_SUBJECT
	return bpf_copy_from_user_task(to, bytes, (const void *)address, who, 0);
#else
	return bpf_probe_read_user(to, bytes, (const void *)address);
#endif
}

/* As the thread had them in user mode. */
static __always_inline const registers *saved_registers(subject who)
{
	return (const registers *)bpf_task_pt_regs(subject_task(who));
}
