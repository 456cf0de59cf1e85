#include "lib/perf.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#define READ_FORMAT                                                                                \
	(PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

static struct perf_kinds kinds;

static void find_kinds(void)
{
	kinds = perf_kinds_find();
}

size_t perf_kind_count(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, find_kinds);
	return kinds.count ? kinds.count : 1;
}

int perf_open_hardware(size_t kind, enum perf_hw_id id, int leader_fd, bool is_pinned)
{
	/* A lone PMU goes unnamed, since older kernels for arm64 take no name. */
	uint64_t pmu = perf_kind_count() > 1 ? kinds.types[kind] : 0;
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_HARDWARE,
		.config = pmu << PERF_PMU_TYPE_SHIFT | id,
		.config1 = ASK_FOR_USER_ACCESS,
		.read_format = READ_FORMAT,
		.pinned = is_pinned,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};

	return perf_open(&attributes, 0, -1, leader_fd, 0);
}

/* The scheduler's events happen in the kernel: without it, they would read zero. */
int perf_open_software(enum perf_sw_ids id)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
					      .config = id,
					      .read_format = READ_FORMAT };

	return perf_open(&attributes, 0, -1, -1, 0);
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
