/* Stopping all of a process's threads, and letting them go. Only the tracer may call these. */
#pragma once

#include "target/tracee_state.h"

/* Afterwards no thread is THREAD_RUNNING. Call threads_release() even if it fails. */
int threads_stop(struct tracee *tracee);
/* Those that have not stopped go free when the tracer exits. */
void threads_release(struct tracee *tracee);

/* The two halves of following a thread through an execve, until `exec_deadline_ns`. */
int threads_seize_one(struct tracee *tracee, int tid);
int threads_follow_exec(struct tracee *tracee);
