/*
 * A process under ptrace, for a moment. If pmbpf dies at any point, the process goes on unharmed:
 * its signals are delivered, and its system calls resume.
 *
 * Nothing here logs. Ids are those of pmbpf's namespace.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "target/tracee_error.h"

struct tracee;

/* It stops nothing yet. */
int tracee_open(int pid, struct tracee **tracee);
/* Lets all its threads go. A child's exit status stays for its parent, which may be pmbpf. */
void tracee_close(struct tracee *tracee);
/* For an error of this module: what it means for that process, and what to do. Allocated. */
char *tracee_explain(int pid, int error);

/*
 * For a thread that is about to call execve: seize it, let it run, and then wait. On 0 the process
 * is stopped at the new program's first instruction, until it is closed; -ENOEXEC says that the
 * call failed, or was not made. Without CAP_SYS_PTRACE, a set-user-id program then gains no rights.
 */
int tracee_expect_exec(struct tracee *tracee, int tid);
int tracee_await_exec(struct tracee *tracee);

/* These need no stop. Where only a tracer may write to code, a write makes one. */
int tracee_read(struct tracee *tracee, uint64_t address, void *bytes, size_t size);
int tracee_write(struct tracee *tracee, uint64_t address, const void *bytes, size_t size);

/*
 * Stops all that runs in the process's memory, calls `work` on another thread, lets the process go
 * on, and returns what `work` did. It adds the pause to `*paused_ns`.
 */
int tracee_while_stopped(struct tracee *tracee, int (*work)(void *context), void *context,
			 uint64_t *paused_ns);

/*
 * Whether it is known that all its threads' seccomp filters allow those system calls. To read them
 * takes a stop, CAP_SYS_ADMIN, and a pmbpf that has no filter itself.
 */
bool tracee_may_call(struct tracee *tracee, const long *calls, size_t count);

/*
 * A seccomp filter that pmbpf suspends is back as soon as the tracer dies, and may then punish an
 * injected call. So those calls are best made by a forked child, which a kill of pmbpf spares.
 */
bool tracee_needs_shelter(const struct tracee *tracee);
int tracee_in_shelter(int (*work)(void *context), void *context);
/* For a forked child: no signal for pmbpf's name, its group or its terminal reaches it any more. */
void tracee_leave_pmbpf(void);
