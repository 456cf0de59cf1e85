/* An instruction as the planner sees it, and what each architecture supplies. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "site.h"

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_JUMP,
	FLOW_BRANCH, /* conditional */
	FLOW_RETURN,
	FLOW_STOP,
};

enum sp_effect {
	SP_KEPT,
	SP_ADDED,      /* sp += sp_bytes */
	SP_FROM_FRAME, /* sp = frame pointer + sp_bytes */
	SP_ADJUSTED,   /* by an unknown amount: aligned, or alloca */
	SP_LOADED,     /* from `operand` */
};

enum fp_effect {
	FP_KEPT,
	FP_FROM_SP, /* frame pointer = sp + fp_bytes */
	FP_LOST,
};

enum stack_read {
	READS_NO_STACK,
	READS_AT_SP, /* at read_offset, before sp changes */
	READS_AT_FP,
};

enum insn_flag {
	INSN_REFUSED = 1 << 0,  /* the kernel will not probe it, or gets it wrong */
	INSN_EMULATED = 1 << 1, /* a probe on it needs no second trap */
	INSN_SLOW = 1 << 2,     /* it can block, loop or take long */
	INSN_LOADS = 1 << 3,    /* from memory outside the stack */
	INSN_STORES = 1 << 4,   /* through a pointer other than the stack's */
	INSN_SYSCALL = 1 << 5,
	INSN_PADDING = 1 << 6,
	INSN_LANDING_MARK = 1 << 7, /* endbr64, bti */
	INSN_TABLE_JUMP = 1 << 8,   /* its target was computed as a switch statement's is */
	INSN_INDEXED_JUMP = 1 << 9, /* its target came from an array */
	INSN_COPIES_SP = 1 << 10,
	INSN_STORES_SP = 1 << 11,    /* outside the stack */
	INSN_USES_LINK = 1 << 12,    /* looks at a return address that is in a register */
	INSN_CHANGES_LINK = 1 << 13, /* signs, saves or overwrites it */
	INSN_POPS = 1 << 14,
	INSN_POPS_ARGUMENTS = 1 << 15,
	INSN_READS_CALLER_FP = 1 << 16,
	INSN_FENCE = 1 << 17,        /* a barrier against speculation */
	INSN_MASKS_SP = 1 << 18,     /* as speculative load hardening does, to no visible effect */
	INSN_PUSHES = 1 << 19,       /* `operand` */
	INSN_REPLACES_TOP = 1 << 20, /* of the stack, with the register in `operand` */
	INSN_TAKES_WORD = 1 << 21,   /* from the stack, into the register in `operand` */
	INSN_PUTS_WORD = 1 << 22,    /* on the stack, from that register */
	INSN_COPIES = 1 << 23,       /* the register in `operand` to a scratch one, `copy` */
};

struct insn {
	uint64_t vaddr;
	uint64_t target;  /* of a direct transfer; else 0 */
	uint64_t slot;    /* the fixed word that it loads, or jumps through; else 0 */
	uint64_t address; /* an address that it computes or indexes; else 0 */
	uint64_t thunk_start, thunk_end; /* the code that it stands for: see thunks.h */
	unsigned length;
	unsigned flags;
	uint8_t load_base; /* the register behind INSN_LOADS */
	uint8_t copy;
	enum flow flow;
	enum sp_effect sp_effect;
	enum fp_effect fp_effect;
	enum stack_read stack_read;
	int32_t sp_bytes, fp_bytes, read_offset;
	struct condition condition;
	struct operand operand; /* of an indirect jump, or SP_LOADED */
};

/* What the instructions just before have left in the registers. Start it zeroed. */
struct decoding {
	uint64_t pages[32], slots[32];
	uint32_t sums, indexed, sp_copies, masked_sp_copies; /* a bit for each register */
};

typedef void branch_visitor(void *context, uint64_t target, uint64_t next_vaddr);

struct architecture {
	bool (*decode)(struct decoding *decoding, const uint8_t *bytes, size_t size, uint64_t vaddr,
		       struct insn *insn);
	const struct dataflow *dataflow;
	const struct patching *patching;
	/* Calls `mark` for at least every far direct branch in the bytes. */
	void (*scan_branches)(const uint8_t *bytes, size_t size, uint64_t vaddr,
			      branch_visitor *mark, void *context);
	/* The offset of the next place that may hold SP_LOADED or INSN_MASKS_SP, or `size`. */
	size_t (*find_sp_load)(const uint8_t *bytes, size_t size, size_t from);
	/* Saves decoding the target of every call and jump. NULL where decoding is cheap. */
	bool (*may_start_thunk)(const uint8_t *bytes, size_t size);
	/* Where the two bytes would lead if they were a branch that the scan leaves out; else 0. */
	uint64_t (*short_branch)(const uint8_t *bytes, uint64_t vaddr);
	unsigned short_reach;
	const char *exec_call; /* how C libraries make the execve system call */
	size_t exec_call_size;
	const char *no_op; /* the one that a region's marker is on */
	size_t no_op_size;
	uint32_t kept_registers; /* a bit for each that a call leaves as it was */
	bool emulates_return, has_link_register;
	uint8_t go_first_argument, go_goroutine;
};

extern const struct architecture architecture_x86_64, architecture_aarch64;
