/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the tracker's programs and the uprobe engine's are both made with. */
#pragma once

#include <asm-generic/errno-base.h>

#include ARCHITECTURE_HEADER

/*
 * A function that is neither static nor inlined is verified once, on its own, which keeps loading
 * quick. But it must check its pointers for NULL, and where the kernel guards returns against
 * speculation, each call costs some 20 ns: so the path of an ordinary hit has few.
 *
 * Also for quick loading, rare paths follow kernel pointers with BPF_CORE_READ: for each pointer
 * that is loaded directly, the verifier searches all of the kernel's types.
 *
 * It is weak so that clang, like the verifier, compiles its callers without knowing what it does.
 * Else they rely on a result being 0 or 1, for instance, and are rejected.
 */
#define VERIFIED_ONCE __noinline __weak

#define GROWING_MAP(key_type)                                                                      \
	__uint(type, BPF_MAP_TYPE_HASH);                                                           \
	__uint(map_flags, BPF_F_NO_PREALLOC);                                                      \
	__uint(key_size, sizeof(key_type))

const volatile bool never = false;

/*
 * Every program on a uprobe begins with this. From Linux 6.13, the kernel moves a large stack frame
 * to memory of which each CPU has one copy, although these programs can be preempted by each
 * other. It exempts those that hold a tail call, and sees this one before it finds it to be dead.
 */
static __always_inline void refuse_private_stack(void *context)
{
	if (never)
		bpf_tail_call(context, NULL, 0);
}

/*
 * The allocator behind a growing map keeps few elements at hand, and refills them from an
 * interrupt that it sends itself. So a burst fails for a moment, and trying again succeeds.
 */
#define INSERT_ATTEMPTS 6

static __always_inline long insert(void *map, const void *key, const void *value, __u64 flags)
{
	long error = -ENOMEM;

#pragma nounroll
	for (int attempt = 0; attempt < INSERT_ATTEMPTS && error == -ENOMEM; attempt++)
		error = bpf_map_update_elem(map, key, value, flags);
	return error;
}

static __always_inline void add(__u64 *total, __u64 amount)
{
	__sync_fetch_and_add(total, amount);
}

static __always_inline __u64 switches_of(struct task_struct *task)
{
	return READ_ONCE(task->nvcsw) + READ_ONCE(task->nivcsw);
}
