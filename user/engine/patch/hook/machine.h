/* What the hook needs of each architecture. The handlers' first instructions are in ARCH.S. */
#pragma once

#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>

#include "hook_clock.h"
#include "jumps.h"

#ifdef __x86_64__

#define RETURN_ADDRESS_BYTES 8
#define GO_HAS_THREAD_POINTER true
#define REGISTER_RESULT 0
#define REGISTER_SP 4
#define REGISTER_FIRST_ARGUMENT 7
#define REGISTER_GOROUTINE 14
/* In a signal's ucontext, from its `uc_stack` to the stack pointer that was interrupted. */
#define STACK_TO_SP_WORDS 18

/* By their encoding. The flags are as `lahf` and `seto` leave them. */
struct registers {
	__u64 values[16];
	__u64 flags;
};

static inline __u64 thread_pointer(void)
{
	__u64 base;

	__asm__ volatile("rdfsbase %0" : "=r"(base));
	return base;
}

static inline bool flags_hold(const struct registers *registers, __u32 code)
{
	return x86_64_flags_hold((registers->flags >> 8 & 0xff) | (registers->flags & 1) << 11,
				 code);
}

static inline __u64 link_register(const struct registers *registers)
{
	(void)registers;
	return 0;
}

/* A thread can begin by a jump, with nothing on its stack. A call leaves none on a page's edge. */
static inline __u64 return_address_at(__u64 sp, __u64 link)
{
	(void)link;
	return sp % 4096 ? *(const __u64 *)sp : 0;
}

/* By the arguments of prctl(), or with `has_number` of syscall(). */
static inline bool takes_ticks_away(const struct registers *registers, bool has_number)
{
	const __u32 call_prctl = 157, call_seccomp = 317, set_mode_strict = 0;
	const __u32 arguments[] = { registers->values[7], registers->values[6],
				    registers->values[2] };
	const __u32 *option = arguments + has_number;

	if (has_number && arguments[0] != call_prctl)
		return arguments[0] == call_seccomp && arguments[1] == set_mode_strict;
	return (option[0] == PR_SET_SECCOMP && option[1] == SECCOMP_MODE_STRICT) ||
	       (option[0] == PR_SET_TSC && option[1] == PR_TSC_SIGSEGV);
}

static inline void spin(void)
{
	__asm__ volatile("pause" ::: "memory");
}

#else

#define RETURN_ADDRESS_BYTES 0
#define GO_HAS_THREAD_POINTER false
#define REGISTER_RESULT 0
#define REGISTER_SP 31
#define REGISTER_FIRST_ARGUMENT 0
#define REGISTER_GOROUTINE 28
#define STACK_TO_SP_WORDS 52

struct registers {
	__u64 values[32];
	__u64 flags;
};

static inline __u64 thread_pointer(void)
{
	__u64 base;

	__asm__ volatile("mrs %0, tpidr_el0" : "=r"(base));
	return base;
}

static inline bool flags_hold(const struct registers *registers, __u32 code)
{
	return aarch64_flags_hold(registers->flags, code);
}

static inline __u64 link_register(const struct registers *registers)
{
	return registers->values[30];
}

/* Without the bits that may hold a signature. */
static inline __u64 return_address_at(__u64 sp, __u64 link)
{
	(void)sp;
	return link & ((1ULL << 48) - 1);
}

/* Where prctl() can forbid the counter, the kernel sends a signal, as on x86-64. */
static inline bool takes_ticks_away(const struct registers *registers, bool has_number)
{
	const __u32 call_prctl = 167;
	const __u64 *option = registers->values + has_number;

	return (!has_number || (__u32)registers->values[0] == call_prctl) &&
	       (__u32)option[0] == PR_SET_TSC && (__u32)option[1] == PR_TSC_SIGSEGV;
}

static inline void spin(void)
{
	__asm__ volatile("yield" ::: "memory");
}

#endif
