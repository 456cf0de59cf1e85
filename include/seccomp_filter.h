/* What a seccomp filter does to a system call, worked out an instruction at a time. */
#pragma once

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>

#ifdef __aarch64__
#define NATIVE_CALLS AUDIT_ARCH_AARCH64
#else
#define NATIVE_CALLS AUDIT_ARCH_X86_64
#endif

/* Set the first two members, and zero the others. */
struct filter_run {
	const __u32 *known; /* the start of a struct seccomp_data */
	__u32 known_bytes;
	__u32 next; /* the index of the instruction to come */
	__u32 value;
	__u32 action; /* once it has ended */
};

static inline bool filter_test_holds(__u16 code, __u32 value, __u32 operand)
{
	return BPF_OP(code) == BPF_JEQ   ? value == operand
	       : BPF_OP(code) == BPF_JGT ? value > operand
	       : BPF_OP(code) == BPF_JGE ? value >= operand
					 : (value & operand) != 0;
}

/*
 * False at the end. It knows the instructions that filters use to tell calls apart. Any other
 * counts as a kill, as does a look at what is not known.
 */
static inline bool filter_step(struct filter_run *run, const struct sock_filter *insn)
{
	run->next++;
	if (insn->code == (BPF_LD | BPF_W | BPF_ABS) && insn->k < run->known_bytes) {
		run->value = run->known[insn->k / sizeof(run->value)];
	} else if (insn->code == (BPF_ALU | BPF_AND)) {
		run->value &= insn->k;
	} else if (insn->code == (BPF_JMP | BPF_JA) && insn->k < BPF_MAXINSNS) {
		run->next += insn->k;
	} else if (BPF_CLASS(insn->code) == BPF_JMP && BPF_SRC(insn->code) == BPF_K) {
		run->next +=
			filter_test_holds(insn->code, run->value, insn->k) ? insn->jt : insn->jf;
	} else {
		run->action = insn->code == BPF_RET ? insn->k & SECCOMP_RET_ACTION_FULL
						    : SECCOMP_RET_KILL_THREAD;
		return false;
	}
	return true;
}
