/*
 * A process under ptrace, for a moment. If pmbpf dies at any point, the process goes on unharmed:
 * its signals are delivered, and its system calls resume.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct tracee;

/* It stops nothing yet. Logs nothing; -ESRCH if the process has ended. Ids are pmbpf's namespace's.
 */
int tracee_open(int pid, struct tracee **tracee);
/* Lets all its threads go. A child's exit status stays for its parent, which may be pmbpf. */
void tracee_close(struct tracee *tracee);
/* For an error of this module: what it means for that process, and what to do. Allocated. */
char *tracee_explain(int pid, int error);

/*
 * For a thread that is about to call execve: seize it, let it run, and then wait. On 0 the process
 * is stopped at the new program's first instruction; -ENOEXEC says that the call failed.
 */
int tracee_expect_exec(struct tracee *tracee, int tid);
int tracee_await_exec(struct tracee *tracee);

/* These need no stop, but some kernels let only a tracer write to code. */
int tracee_read(struct tracee *tracee, uint64_t address, void *bytes, size_t size);
int tracee_write(struct tracee *tracee, uint64_t address, const void *bytes, size_t size);
