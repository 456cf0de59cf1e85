/* A probed thread's registers on arm64. */
#pragma once

#include "jumps.h"
#include "kernel.h"

/* Part of the ptrace ABI, so the layout is fixed. */
struct user_pt_regs {
	__u64 x[31];
	__u64 sp, pc, pstate;
};
typedef struct user_pt_regs registers;

struct thread_struct {
	struct {
		unsigned long tp_value;
	} __attribute__((preserve_access_index)) uw;
} __attribute__((preserve_access_index));

#define THREAD_POINTER thread.uw.tp_value
#define GO_HAS_THREAD_POINTER false
#define RETURN_ADDRESS_BYTES 0
#define STACK_POINTER 31
#define REGISTERS_IP_OFFSET offsetof(registers, pc)
#define REGISTERS_GOROUTINE_OFFSET offsetof(registers, x[28])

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
	return aarch64_flags_hold(regs->pstate, code);
}

/* From the `uc_stack` of a signal's frame to the stack pointer that it interrupted. */
#define SIGNAL_SP_OFFSET 416

/* It begins with a struct user_pt_regs. */
struct pt_regs {
	int syscallno;
} __attribute__((preserve_access_index));

/* The system call that a thread with these saved registers is in; negative for none. */
static __always_inline long saved_syscall(const registers *saved)
{
	return BPF_CORE_READ((struct pt_regs *)saved, syscallno);
}

static __always_inline __u64 saved_syscall_argument(const registers *saved, int index)
{
	__u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), &saved->x[index]);
	return value;
}

static __always_inline bool is_at_breakpoint(__u64 ip)
{
	const __u32 uprobe_brk = 0xd42000a0;
	__u32 instruction = 0;

	bpf_probe_read_user(&instruction, sizeof(instruction), (const void *)ip);
	return instruction == uprobe_brk;
}

static __always_inline void registers_place(registers *regs, __u64 ip, __u64 sp, __u64 link)
{
	regs->pc = ip;
	regs->sp = sp;
	regs->x[30] = link;
}
