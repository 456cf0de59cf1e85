/*
 * Only pmbpf can take probes out, so a limit on their cost holds only while it runs. This gives it
 * a high priority, and has the kernel continue it if it is stopped.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* It starts zeroed, and switched off. */
struct watchdog {
	bool is_on;
	timer_t timer;
	int policy, nice; /* as they were */
};

/* pmbpf must run again by then, and will be made to. With 0, it is switched off. */
void watchdog_set(struct watchdog *watchdog, uint64_t deadline_ns);
