#include "lib/perf.h"

#include <sys/mman.h>
#include <unistd.h>

int perf_open_own(uint32_t type, uint64_t config, int leader_fd, bool is_pinned)
{
	bool is_hardware = type == PERF_TYPE_HARDWARE;
	struct perf_event_attr attributes = {
		.type = type,
		.config = config,
		.config1 = is_hardware * ASK_FOR_USER_ACCESS,
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
			       PERF_FORMAT_TOTAL_TIME_RUNNING,
		.pinned = is_pinned,
		/* The scheduler's events happen in the kernel: without it, they would read zero. */
		.exclude_kernel = is_hardware,
		.exclude_hv = is_hardware,
	};

	return perf_open(&attributes, 0, -1, leader_fd, 0);
}

struct perf_event_mmap_page *perf_map(int fd)
{
	struct perf_event_mmap_page *page = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		return NULL;
	if (page->cap_user_rdpmc)
		return page;
	perf_unmap(page);
	return NULL;
}

void perf_unmap(struct perf_event_mmap_page *page)
{
	if (page)
		munmap(page, getpagesize());
}
