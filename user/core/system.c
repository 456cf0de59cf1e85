#include "core/system.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/alloc.h"

uint64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t thread_cpu_ns(void)
{
	struct timespec time = { 0 };

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

struct timespec timespec_from_ns(uint64_t time_ns)
{
	return (struct timespec){ (time_t)(time_ns / NS_PER_SECOND),
				  (long)(time_ns % NS_PER_SECOND) };
}

uint64_t earlier_deadline(uint64_t a_ns, uint64_t b_ns)
{
	return !a_ns || (b_ns && b_ns < a_ns) ? b_ns : a_ns;
}

char *system_line(const char *key, const char *path_format, ...)
{
	char path[PATH_MAX], *line = NULL, *found = NULL;
	size_t capacity = 0;
	va_list args;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);
	FILE *file = fopen(path, "re");
	if (!file)
		return NULL;
	while (!found && getline(&line, &capacity, file) > 0) {
		if (strncmp(line, key, strlen(key)) != 0)
			continue;
		const char *value = line + strlen(key);
		value += strspn(value, " \t");
		found = alloc_printf("%.*s", (int)strcspn(value, "\n"), value);
	}
	free(line);
	fclose(file);
	return found;
}

char *descriptor_path(int fd)
{
	return alloc_printf("/proc/self/fd/%d", fd);
}

long long system_number(char *line, int base, long long fallback)
{
	char *end = line;
	long long number = line ? strtoll(line, &end, base) : 0;
	bool parsed = end != line;

	free(line);
	return parsed ? number : fallback;
}
