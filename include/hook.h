/*
 * What the patch engine's parts agree on: how a trampoline calls the hook, and where the hook's
 * memory lies in the target.
 *
 * Before each hooked instruction, a trampoline does this, and the handler keeps all else as it is:
 *
 *     x86-64                               arm64
 *     lea  -128(%rsp), %rsp                stp  x0, x30, [sp, #-32]!
 *     push %rdi                            adrp x0, SITE;  add x0, x0, :lo12:SITE
 *     lea  SITE(%rip), %rdi                ldr  x30, [x0]
 *     call *(%rdi)                         blr  x30
 *     pop  %rdi                            ldp  x0, x30, [sp], #32
 *     lea  128(%rsp), %rsp
 *
 * Go's own code has no red zone and little stack to spare, so there the two `lea`s are left out.
 * A seccomp filter could punish a system call, so the hook makes none but to follow a pointer.
 */
#pragma once

#include "site.h"

/* The roles that only a patch has. */
enum hook_role {
	HOOK_LOADER = 1 << 0,  /* `site.operand` is the loader's r_state */
	HOOK_EXEC = 1 << 1,    /* the entry of execve */
	HOOK_VFORK = 1 << 2,   /* a return of vfork, which the child passes first */
	HOOK_IN_GO = 1 << 3,   /* as its window says */
	HOOK_MAIN = 1 << 4,    /* the constructors have run */
	HOOK_MOVE = 1 << 5,    /* code is about to be copied */
	HOOK_EXIT = 1 << 6,    /* the process is about to end */
	HOOK_PRCTL = 1 << 7,   /* the entry of prctl(), which can forbid what the hook does */
	HOOK_SYSCALL = 1 << 8, /* likewise of syscall() */
};
/* These hold the thread until pmbpf answers. */
#define HOOK_HOLDS (HOOK_LOADER | HOOK_EXEC | HOOK_MAIN | HOOK_MOVE | HOOK_EXIT)

/* It lies beside its trampoline, where the target cannot write. */
struct hook_site {
	__u64 handler;
	__u64 address; /* of the instruction in the target */
	__u32 hook_roles;
	__u32 rules;     /* as in a plan_function, for the call or region that begins here */
	__u64 load_bias; /* of its module */
	struct site site;
};

/*
 * One reservation holds these parts in this order, so the hook finds each from its own address.
 * Pages take memory only once they are used.
 */
#define HOOK_CODE_BYTES (64UL << 10)    /* it begins with a struct hook_header */
#define HOOK_SETTINGS_BYTES (2UL << 20) /* private, and only pmbpf writes there */
#define HOOK_WIPED_BYTES (256UL << 10)  /* private, and zero again in a forked child */
#define HOOK_PRIVATE_BYTES (64UL << 20)
#define HOOK_SHARED_BYTES (193UL << 20)  /* one file for all processes of a run */
#define HOOK_CLOCKS_BYTES (1UL << 20)    /* a BPF array, or else zeroes */
#define HOOK_COUNTERS_BYTES (16UL << 20) /* perf events' pages, or else zeroes */

#define HOOK_SETTINGS_OFFSET HOOK_CODE_BYTES
#define HOOK_WIPED_OFFSET (HOOK_SETTINGS_OFFSET + HOOK_SETTINGS_BYTES)
#define HOOK_PRIVATE_OFFSET (HOOK_WIPED_OFFSET + HOOK_WIPED_BYTES)
#define HOOK_SHARED_OFFSET (HOOK_PRIVATE_OFFSET + HOOK_PRIVATE_BYTES)
#define HOOK_CLOCKS_OFFSET (HOOK_SHARED_OFFSET + HOOK_SHARED_BYTES)
#define HOOK_COUNTERS_OFFSET (HOOK_CLOCKS_OFFSET + HOOK_CLOCKS_BYTES)
#define HOOK_BYTES (HOOK_COUNTERS_OFFSET + HOOK_COUNTERS_BYTES)

#define HOOK_SHARED_NAME "pmbpf"
#define HOOK_MAGIC "pmbpf hook\0\0\0\0\0"

struct hook_header {
	char magic[16];
};
