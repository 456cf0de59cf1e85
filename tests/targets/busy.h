/* What the parts of busy.c share. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "work.h"

#define MIX_STEPS_ADDS 6

long tick(long x);
/* In busy-registers.S. The first begins with instructions so short that a jump covers several. */
unsigned long mix_steps(unsigned long x, const long *zero);
/* Spins until the flag is set, with no system call. Returns 0 if no register has changed. */
long hold_registers(volatile int *flag, int has_sve);

const char *code_state(void);
void *serve(void *greeting);
const char *enter_state(const char *verb, const char *argument);

static inline _Noreturn void fail(const char *what)
{
	fprintf(stderr, "busy: %s\n", what);
	abort();
}

static inline void start_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, argument) || pthread_detach(thread))
		fail("no new thread");
}
