/* A few processes, each with a time. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct marks {
	struct mark {
		int pid;
		uint64_t at_ns;
	} * items;
	size_t count;
};

/* `at_ns` is not 0. */
void marks_set(struct marks *marks, int pid, uint64_t at_ns);
/* Removes the process, and returns its time; 0 if it had none. */
uint64_t marks_take(struct marks *marks, int pid);
/* Removes a process whose time has come, and returns it; 0 if there is none. */
int marks_take_due(struct marks *marks, uint64_t now_ns);
/* 0 if there is none. */
uint64_t marks_earliest_ns(const struct marks *marks);
