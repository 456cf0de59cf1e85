#include "core/perf.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int perf_open(const struct perf_event_attr *attribute, int pid, int cpu, int leader_fd,
	      unsigned long flags)
{
	struct perf_event_attr asked = *attribute;

	asked.size = sizeof(asked);
	/*
	 * Apple's PMUs refuse an event that counts guests. So do those of x86 while KVM lends them
	 * to one, and such an event keeps it from doing so. A PMU like msr refuses every exclusion,
	 * but then the caller has asked for none.
	 */
	asked.exclude_guest |= asked.exclude_hv;

	long fd = syscall(SYS_perf_event_open, &asked, pid, cpu, leader_fd,
			  flags | PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : (int)fd;
}

/* -1 unless the file starts with a number. The stopwatch cannot use system_line(), which exits. */
static long first_number(DIR *devices, const char *pmu, const char *file)
{
	char path[NAME_MAX + sizeof("/type")], text[16] = "", *end;

	snprintf(path, sizeof(path), "%s/%s", pmu, file);

	int fd = openat(dirfd(devices), path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -1;

	ssize_t length = read(fd, text, sizeof(text) - 1);
	long number = strtol(text, &end, 10);
	close(fd);
	return length > 0 && end != text ? number : -1;
}

struct perf_kinds perf_kinds_find(void)
{
	struct perf_kinds kinds = { 0 };
	DIR *devices = opendir(PERF_DEVICES);

	if (!devices)
		return kinds;
	for (struct dirent *pmu; kinds.count < PERF_MAX_KINDS && (pmu = readdir(devices));) {
		/* A kind whose CPUs are all offline lists none on x86, and takes no event. */
		if (first_number(devices, pmu->d_name, "cpus") >= 0)
			kinds.types[kinds.count++] =
				(uint32_t)first_number(devices, pmu->d_name, "type");
	}
	closedir(devices);
	return kinds;
}
