/* The clock, and the files in /proc and /sys. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_MS 1000000ULL
#define NS_PER_SECOND 1000000000ULL

uint64_t monotonic_ns(void);
uint64_t thread_cpu_ns(void);
struct timespec timespec_from_ns(uint64_t time_ns);
/* 0 stands for never. */
uint64_t earlier_deadline(uint64_t a_ns, uint64_t b_ns);

/*
 * The rest of the first line of a file in /proc or /sys that starts with `key`, without the white
 * space around it. Allocated; NULL if there is no such file or line.
 */
char *system_line(const char *key, const char *path_format, ...)
	__attribute__((format(printf, 2, 3)));

/* A path that names the open file, whatever has become of its own. Allocated. */
char *descriptor_path(int fd);

/* Frees `line`, and returns the number that it starts with, or else `fallback`. */
long long system_number(char *line, int base, long long fallback);
