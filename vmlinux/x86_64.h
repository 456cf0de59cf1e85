/* A probed thread's registers on x86-64. */
#pragma once

#include "jumps.h"
#include "kernel.h"

/* Part of the ptrace ABI, so the layout is fixed. */
struct pt_regs {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp, ss;
};
typedef struct pt_regs registers;

struct thread_struct {
	unsigned long fsbase;
} __attribute__((preserve_access_index));

#define THREAD_POINTER thread.fsbase
#define GO_HAS_THREAD_POINTER true
#define RETURN_ADDRESS_BYTES 8
#define STACK_POINTER 4
#define REGISTERS_IP_OFFSET offsetof(registers, ip)
#define REGISTERS_GOROUTINE_OFFSET offsetof(registers, r14)

static __always_inline __u64 registers_ip(const registers *regs)
{
	return regs->ip;
}

static __always_inline __u64 registers_first_argument(const registers *regs)
{
	return regs->di;
}

static __always_inline __u64 registers_goroutine(const registers *regs)
{
	return regs->r14;
}

/* Its low half, given the stack pointer at the function's entry. */
static __always_inline __u32 registers_return_address(const registers *regs, __u64 entry_sp)
{
	__u32 address = 0;

	bpf_probe_read_user(&address, sizeof(address), (const void *)entry_sp);
	return address;
}

/* The return address at a function's exit, where a register holds it. */
static __always_inline __u64 registers_link(const registers *regs)
{
	return 0;
}

static __always_inline __u64 registers_offset(__u32 encoding)
{
	/* The words of pt_regs, in the order of the encodings: ax, cx, dx, bx, sp, bp, si, di. */
	const __u64 low = 0x0e0d0413050c0b0a, high = 0x0001020306070809;

	return (((encoding & 8 ? high : low) >> (encoding & 7) * 8) & 0xff) * sizeof(__u64);
}

static __always_inline bool registers_flags_hold(const registers *regs, __u32 code)
{
	return x86_64_flags_hold(regs->flags, code);
}

/* From the `uc_stack` of a signal's frame to the stack pointer that it interrupted. */
#define SIGNAL_SP_OFFSET 144

/* The system call that a thread with these saved registers is in; negative for none. */
static __always_inline long saved_syscall(const registers *saved)
{
	long number = -1;

	bpf_probe_read_kernel(&number, sizeof(number), &saved->orig_ax);
	return number;
}

static __always_inline __u64 saved_syscall_argument(const registers *saved, int index)
{
	__u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value),
			      index == 0   ? &saved->di
			      : index == 1 ? &saved->si
			      : index == 2 ? &saved->dx
					   : &saved->r10);
	return value;
}

/* A trap leaves `ip` after the breakpoint, and the kernel then moves it back. */
static __always_inline bool is_at_breakpoint(__u64 ip)
{
	__u8 bytes[2] = { 0 };

	bpf_probe_read_user(bytes, sizeof(bytes), (const void *)(ip - 1));
	return bytes[0] == 0xcc || bytes[1] == 0xcc;
}

static __always_inline void registers_place(registers *regs, __u64 ip, __u64 sp, __u64 link)
{
	regs->ip = ip;
	regs->sp = sp;
}
