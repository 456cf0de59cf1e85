/*
 * Only pmbpf can take probes out, so a limit on their cost holds only while it runs. This gives it
 * a high priority, and has the kernel continue it if it is stopped.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <time.h>

/* It starts zeroed, and switched off. It may not move while it is on. */
struct watchdog {
	bool is_on, has_thread;
	timer_t timer;
	pthread_t thread;
	sem_t must_end;
	int policy, nice; /* as they were */
};

void watchdog_switch(struct watchdog *watchdog, bool on);
