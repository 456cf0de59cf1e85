/* A probed thread's registers on arm64. */
#pragma once

#include "kernel.h"

/* Part of the ptrace ABI, so the layout is fixed. */
struct user_pt_regs {
	__u64 x[31];
	__u64 sp, pc, pstate;
};
typedef struct user_pt_regs registers;

#define RETURN_ADDRESS_BYTES 0
#define REGISTERS_IP_OFFSET offsetof(registers, pc)

static __always_inline __u64 registers_ip(const registers *regs)
{
	return regs->pc;
}

static __always_inline __u64 registers_first_argument(const registers *regs)
{
	return regs->x[0];
}

static __always_inline __u64 registers_goroutine(const registers *regs)
{
	return regs->x[28];
}

/* Its low half. Valid before the function's first call, and at its exits. */
static __always_inline __u32 registers_return_address(const registers *regs, __u64 entry_sp)
{
	return regs->x[30];
}

/* The return address at a function's exit, without the bits that may hold a signature. */
static __always_inline __u64 registers_link(const registers *regs)
{
	return regs->x[30] & ((1ULL << 48) - 1);
}

static __always_inline __u64 registers_offset(__u32 encoding)
{
	return (encoding & 31) * sizeof(__u64);
}

static __always_inline bool registers_flags_hold(const registers *regs, __u32 code)
{
	__u64 flags = regs->pstate;
	__u64 negative = flags >> 31 & 1, zero = flags >> 30 & 1, carry = flags >> 29 & 1;
	__u64 overflow = flags >> 28 & 1, not_less = negative ^ overflow ^ 1;
	__u64 holds = zero | carry << 1 | negative << 2 | overflow << 3 |
		      (carry & (zero ^ 1)) << 4 | not_less << 5 | (not_less & (zero ^ 1)) << 6;

	return (holds >> (code >> 1 & 7) ^ code) & 1;
}
