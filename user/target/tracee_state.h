/* What the parts of tracee.h share. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>

#include "target/tracee_error.h"

#define CALL_ARGUMENTS 6

struct tracee;

struct system_call {
	long number;
	uint64_t arguments[CALL_ARGUMENTS];
};

struct thread {
	int tid;
	int id; /* under /proc */
	enum {
		THREAD_RUNNING,
		THREAD_STOPPED,
		THREAD_ASLEEP, /* in the kernel, which it cannot leave without stopping */
		THREAD_GONE,
	} state;
	bool is_guest;                /* a child of vfork, in its parent's memory */
	struct user_regs_struct regs; /* while it is stopped */
	/* As /proc last told, while it slept. The number is -1 if it was in no call, or ran. */
	struct system_call call;
	uint64_t sleep_pc, sleep_sp;
	long long switches; /* arm64: voluntary ones, by then */
};

/*
 * The thread that makes all ptrace requests. Its exit is the only way to let go of a thread that
 * has not stopped.
 */
struct tracer {
	bool is_running;
	pthread_t thread;
	int tid;
	sem_t begun, done;
	int (*job)(struct tracee *tracee, void *context); /* NULL ends it */
	void *context;
	int result;
};

struct tracee {
	int pid;
	int id;              /* under /proc, of a thread that is alive */
	int namespace_depth; /* of pmbpf, below that of /proc */
	int memory_fd;
	struct thread *threads;
	size_t thread_count;
	struct tracer tracer;
	_Atomic uint64_t exec_deadline_ns;
	bool is_at_exec;
};
