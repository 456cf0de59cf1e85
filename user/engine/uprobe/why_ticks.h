/*
 * A timer on each CPU, which runs a BPF program. Events that followed the threads would add to each
 * of their context switches, inside measured calls or not.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed, it has no timer. */
struct ticks {
	int *fds;
	size_t count;
	uint64_t period_ns, cost_ns; /* the latter is 0 if unknown */
	bool is_on;
};

/*
 * They are off at first. `limit` is that on the slowdown, and `shortest_ns` the shortest call that
 * matters; either may be 0. Logs nothing.
 */
int ticks_open(struct ticks *ticks, int program_fd, size_t cpu_count, double limit,
	       uint64_t shortest_ns);
void ticks_switch(struct ticks *ticks, bool on);
void ticks_close(struct ticks *ticks);
