/* Which system calls suffer from a stop, and which a thread's seccomp filter lets it make. */
#pragma once

#include "target/tracee_state.h"

/* What the kernel leaves in place of a result, for a call that it may restart. */
#define ERESTARTSYS 512
#define ERESTARTNOHAND 514 /* restart unless a handler runs, and then fail with EINTR */
#define ERESTART_RESTARTBLOCK 516

/* Whether it may fail with EINTR though no handler ran, having done nothing: see signal(7). */
bool call_fails_on_stop(long number);
/* Those among them that do so on a socket with a timeout. */
bool call_may_be_on_socket(long number);

/* As in seccomp(2); 0 if the thread is gone. */
int seccomp_mode(int id);
/* Whether the thread has a filter, and not just those that pmbpf has too. */
bool seccomp_is_foreign(int id);
/*
 * The kernel resumes a timed sleep with restart_syscall, which a filter's author may never have
 * seen. False only if it is known that this thread may make that call.
 */
bool seccomp_may_refuse_restart(const struct thread *thread, const struct system_call *call,
				uint64_t pc);
/* Whether it is known that the thread may make that call with any arguments, and unlogged. */
bool seccomp_allows(const struct thread *thread, long number);
