/*
 * Windows: the instructions that a jump to a trampoline replaces, so that a hook can run before one
 * of them. Nothing may lead into a window but to its start, and it holds no system call. A call is
 * a window of its own, whose patch is a call too, so that its return address stays as it was.
 */
#pragma once

#include "code/code.h"

#define MAX_WINDOW_BYTES 64
/*
 * No patch has this byte where an instruction began. When a uprobe there ends, even one for another
 * process, the kernel takes it for its own breakpoint and writes the file's byte over it.
 */
#define X86_BREAKPOINT 0xcc

struct window {
	uint64_t start,
		end;    /* whole instructions, and after one that never falls through, padding */
	uint64_t hop;   /* padding for the long jump, where only a short one fits; else 0 */
	uint64_t hooks; /* a bit for each byte from `start` at which a hooked instruction begins */
	bool is_in_go;  /* in code that Go's compiler or assembler made, and not cgo's C */
};

/*
 * The window for a hook at that instruction of `body`. Returns NULL, or why there is none. The
 * answer never changes, and does not depend on which other windows are in use. An `endbr64`, a
 * `bti` or a `paciasp` stays in place, and its hook is on the next instruction.
 */
const char *window_find(struct code *code, const struct body *body, uint64_t vaddr,
			struct window *window);
/*
 * Sorts one module's windows, and joins those that overlap; a long chain becomes several that
 * adjoin. Returns how many that leaves.
 */
size_t windows_merge(struct window *windows, size_t count);
