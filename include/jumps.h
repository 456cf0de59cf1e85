/* Whether a probed jump is taken, and what it is then: for the kernel side and the hook alike. */
#pragma once

#include "site.h"

#define ROLES_JUMP (ROLE_LOOP | ROLE_TAIL | ROLE_ESCAPE | ROLE_COMPUTED)
#define ROLES_WITH_POSITION                                                                        \
	(ROLE_ENTRY | ROLE_RETURN | ROLES_JUMP | ROLE_RETURN_SITE | ROLE_UNWIND | ROLES_OF_SPANS)
#define ROLES_WITH_OPERAND (ROLE_GO_RUN | ROLE_COMPUTED | ROLE_SWITCH | ROLE_JUMP)
#define ROLES_WITHOUT_FRAME                                                                        \
	(ROLE_ENTRY | ROLE_REGION_BEGIN | ROLE_LOOP | ROLE_GO_RUN | ROLE_SWITCH | ROLE_JUMP |      \
	 ROLE_SAVE | ROLES_OF_SPANS)

static inline __attribute__((always_inline)) _Bool x86_64_flags_hold(__u64 flags, __u32 code)
{
	__u64 carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
	__u64 sign = flags >> 7 & 1, overflow = flags >> 11 & 1, less = sign ^ overflow;
	__u64 holds = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
		      parity << 5 | less << 6 | (less | zero) << 7;

	return (holds >> (code >> 1 & 7) ^ code) & 1;
}

static inline __attribute__((always_inline)) _Bool aarch64_flags_hold(__u64 flags, __u32 code)
{
	__u64 negative = flags >> 31 & 1, zero = flags >> 30 & 1, carry = flags >> 29 & 1;
	__u64 overflow = flags >> 28 & 1, not_less = negative ^ overflow ^ 1;
	__u64 holds = zero | carry << 1 | negative << 2 | overflow << 3 |
		      (carry & (zero ^ 1)) << 4 | not_less << 5 | (not_less & (zero ^ 1)) << 6;

	return (holds >> (code >> 1 & 7) ^ code) & 1;
}

/* For a condition on a register, which has that value. */
static inline __attribute__((always_inline)) _Bool value_holds(const struct condition *condition,
							       __u64 value)
{
	if (condition->type == CONDITION_ZERO32)
		value = (__u32)value;
	else if (condition->type == CONDITION_BIT_CLEAR)
		value &= 1ULL << (condition->bit & 63);
	return (value == 0) != condition->negated;
}

/* The roles that a jump to `target` has, if any. */
static inline __attribute__((always_inline)) __u32 computed_roles(const struct site *site, __u64 ip,
								  __u64 target)
{
	__u64 start = ip - site->bytes_before;

	/* BPF reads 0 from a table whose page is not in memory. The function's return corrects
	 * this. */
	if (!target && site->roles & ROLE_LOOP)
		return ROLE_LOOP;
	if (target == start)
		return site->roles & ROLE_LOOP ? ROLE_LOOP : ROLE_TAIL;
	if (target > start && target < ip + site->bytes_after)
		return 0;
	return ROLE_ESCAPE | (site->roles & ROLE_URETPROBE);
}

/* The start of Go's g and m, which the compiler, the linker and cgo all depend on. */
struct go_g {
	__u64 stack_low, stack_high;
	__u64 unused[4];
	__u64 m; /* whose first word is the thread's system goroutine */
};
