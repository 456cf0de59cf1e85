/* A function's control flow: every way out of it, and how it treats its stack. */
#pragma once

#include "code/insn.h"

enum transfer_kind {
	TRANSFER_CALL,
	TRANSFER_RETURN,
	TRANSFER_TAIL,     /* to another function, known or named by a slot */
	TRANSFER_LOOP,     /* back to the start */
	TRANSFER_COMPUTED, /* a jump that may be a tail call */
	TRANSFER_TABLE,    /* a jump within the function, with no frame on the stack */
	TRANSFER_SP_LOAD,
};

struct transfer {
	uint64_t from;
	uint64_t target;     /* 0 if it is indirect */
	uint64_t slot;       /* the word it goes through, or 0 */
	int32_t frame_bytes; /* how far below the entry's the stack pointer is at `from` */
	uint8_t kind;
	bool is_balanced;   /* the stack pointer is known to be the entry's */
	bool falls_through; /* it runs on into the next function */
};

enum sp_use {
	SP_USE_ORDINARY,
	SP_USE_JUMPS,    /* it leaves for a stack pointer saved elsewhere, as longjmp does */
	SP_USE_BORROWS,  /* it makes a call on another stack */
	SP_USE_SWITCHES, /* it saves its stack pointer, and goes on with another */
};

/* How its calls can go on in code without probes. */
enum escape {
	ESCAPE_NEVER,
	ESCAPE_UNDER_URETPROBE, /* unless the kernel declines that */
	ESCAPE_TO_RETURN_SITE,
};

struct body {
	uint64_t start, end;
	struct code *code;
	struct transfer *transfers;
	size_t transfer_count;
	uint64_t first_landing; /* the lowest address after `start` that it branches to itself */
	int64_t blind_depth;    /* the least frame size at a jump whose targets are unknown */
	enum sp_use sp_use;
	bool has_unwind_info;
	bool is_undecodable;
	bool is_irregular;  /* no return address is where one belongs, or it does not stay there */
	bool has_lost_exit; /* it leaves with a stack pointer that does not tell which call ends */
	bool has_refused_return; /* the kernel takes no probe on it */
	bool masks_sp;
	bool table_may_loop; /* a TRANSFER_TABLE may lead to the start */
	bool has_unknown_table;
	bool reads_return_address;
	bool reads_caller_frame;
	bool makes_syscall;
	struct body **tail_callees; /* whose probes end its calls, by the last plan */
	size_t tail_callee_count;
	enum escape escape; /* by the last plan, too */
	/* The last search that met it, and the last plans that dealt with it: see struct reach. */
	unsigned visit, exits_generation, closed_generation, measured_generation;
	bool is_closed, uses_uretprobe;
};

static inline bool body_has(const struct body *body, enum transfer_kind kind)
{
	for (size_t i = 0; i < body->transfer_count; i++) {
		if (body->transfers[i].kind == kind)
			return true;
	}
	return false;
}
