/* A probed instruction and what a hit there means: from the planner, for the kernel side. */
#pragma once

#include <linux/types.h>

/* A site may have several roles. They act in this order. */
enum site_role {
	ROLE_ENTRY = 1 << 0,          /* `function` is called */
	ROLE_RETURN = 1 << 1,         /* the calls at this stack address end */
	ROLE_LOOP = 1 << 2,           /* if `condition` holds, the next entry here is no call */
	ROLE_TAIL = 1 << 3,           /* if `condition` holds, the next entry here is a tail call */
	ROLE_ESCAPE = 1 << 4,         /* if `condition` holds, a tail call to code without probes */
	ROLE_COMPUTED = 1 << 5,       /* a jump to `operand`: a loop, a tail call or neither */
	ROLE_SWITCH = 1 << 6,         /* this stack is saved, and left for the one at `operand` */
	ROLE_JUMP = 1 << 7,           /* it is left for `operand`, which may be on the same one */
	ROLE_GO_PARK = 1 << 8,        /* the goroutine is about to leave this thread */
	ROLE_GO_RUN = 1 << 9,         /* the goroutine in `operand` is about to run on it */
	ROLE_URETPROBE = 1 << 10,     /* the kernel replaces the return address here */
	ROLE_GO = 1 << 11,            /* the code may run on a goroutine's stack, which moves */
	ROLE_SAVE = 1 << 12,          /* this stack is saved, so the next ROLE_JUMP is a switch */
	ROLE_SHARED = 1 << 13,        /* in an unmeasured tail callee, which others call too */
	ROLE_REGION_BEGIN = 1 << 14,  /* the region `function` is entered */
	ROLE_REGION_END = 1 << 15,    /* the latest region `function` on this stack ends */
	ROLE_OCAML = 1 << 16,         /* the code may run on an OCaml 5 stack, which moves */
	ROLE_RETURN_SITE = 1 << 17,   /* a call has just returned here */
	ROLE_AWAIT = 1 << 18,         /* the call that begins here ends at its return site */
	ROLE_UNWIND = 1 << 19,        /* the calls at this stack address and below it are unwound */
	ROLE_DISPENSABLE = 1 << 20,   /* it is given up if it is mostly hit for nothing */
	ROLE_POPS = 1 << 21,          /* a call that leaves here may return without its arguments */
	ROLE_BEFORE_RESULT = 1 << 22, /* a ROLE_RETURN that comes before the result is in place */
	ROLE_SPAN_USDT = 1 << 23,     /* spans begin or end here */
	ROLE_SPAN_ENTRY = 1 << 24,    /* likewise, unless a loop has led here */
	ROLE_SPAN_RETURN = 1 << 25, /* or when the call that begins here returns, counted or not */
};

#define ROLES_OF_SPANS (ROLE_SPAN_USDT | ROLE_SPAN_ENTRY | ROLE_SPAN_RETURN)
#define ROLES_THAT_ENTER (ROLE_ENTRY | ROLE_SPAN_RETURN)

/* How the kernel gets past a probe, which decides its cost. */
enum probe_kind {
	PROBE_EMULATED,
	PROBE_STEPPED,
	PROBE_URETPROBE,
	PROBE_KINDS,
};
#define ENTRY_KINDS PROBE_URETPROBE

enum condition_type {
	CONDITION_ALWAYS,
	CONDITION_FLAGS,  /* `code` is the architecture's condition code */
	CONDITION_ZERO32, /* `code` is a register */
	CONDITION_ZERO64,
	CONDITION_BIT_CLEAR, /* `bit` of register `code` */
};

struct condition {
	__u8 type;
	__u8 code;
	__u8 bit;
	__u8 negated;
};

/* Registers go by their encoding. */
#define REGISTER_IP 0xfe
#define REGISTER_NONE 0xff

/* base + (index << shift) + displacement, or the word at that address. */
struct operand {
	__u8 base;
	__u8 index;
	__u8 shift;
	__u8 in_memory;
	__s32 displacement;
};

struct site {
	__u32 roles;
	__u8 kind;
	__u8 skipped;          /* instructions between the function's start and an entry site */
	__u8 slid, slid_bytes; /* likewise, from the return address to a ROLE_RETURN_SITE */
	__u32 function;        /* for ROLE_ENTRY */
	__s32 frame_bytes;     /* how far the stack pointer is below where it was at the entry */
	struct condition condition;
	struct operand operand;
	__u32 bytes_before,
		bytes_after; /* for ROLE_ENTRY and ROLE_COMPUTED: the function's bounds */
	__u8 pushed_bytes;   /* for ROLE_UNWIND: by a call from here */
	/* The kernel side sets these: see site_account(). */
	__u8 is_busy;
	__u64 wasted_until_ns;
};

#define MAX_SITE_POINTS 16

/* The start or the end of a span, at some site. A site's points are in a row, with the ends first.
 */
struct point {
	__u32 function;
	__u32 role; /* one of ROLES_OF_SPANS */
	__u16 rules;
	__u8 is_end, is_last;
	__u8 is_level; /* an end whose start has the same position */
	__u8 is_muted; /* a start of a throttled span */
	__u8 unused[2];
};
