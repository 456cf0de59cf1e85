/*
 * How a benchmark's program talks to the harness. It times its own work, so that no tool's start-up
 * counts, and waits on standard input before and after: for a tool to attach, and for the harness
 * to look at that tool's memory. The Rust and Go programs do the same by hand.
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static inline long number_argument(int argc, char **argv, int index)
{
	if (index >= argc) {
		fprintf(stderr, "%s: too few arguments; see the head of its source\n", argv[0]);
		exit(2);
	}
	return strtol(argv[index], NULL, 10);
}

static inline void bench_begin(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
}

static inline void bench_end(double result_ns)
{
	printf("result %f\n", result_ns);
	fflush(stdout);
	getchar();
}
