#include "symbols/elf/file_map.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#include <lzma.h>

#include "core/alloc.h"

#define END_BYTES 4096

struct file_map {
	LIST_ENTRY(file_map) link;
	char *memory;
	size_t reserved_bytes;
	int fd;
	struct stat status;
	uint32_t ends_crc;
	volatile sig_atomic_t has_changed;
};

/* Static, for the signal handler. */
static LIST_HEAD(, file_map) maps;
static struct sigaction earlier_action;

/* Writable, because the kernel puts unfiltered uprobes into every read-only private mapping. */
static void *map_private(void *at, size_t size, int flags, int fd)
{
	return mmap(at, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE | flags, fd, 0);
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;
	struct file_map *map;

	(void)context;
	LIST_FOREACH(map, &maps, link)
	{
		if (info->si_code > 0 &&
		    (uintptr_t)info->si_addr - (uintptr_t)map->memory < map->reserved_bytes)
			break;
	}
	if (map && map_private(map->memory, map->reserved_bytes, MAP_FIXED | MAP_ANONYMOUS, -1) !=
			   MAP_FAILED) {
		map->has_changed = true;
	} else {
		sigaction(number, &earlier_action, NULL);
		raise(number);
	}
	errno = saved_errno;
}

static void catch_bus_errors(void)
{
	struct sigaction action = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO }, found;
	sigset_t bus;

	if (sigaction(SIGBUS, &action, &found) == 0 && found.sa_sigaction != on_bus_error)
		earlier_action = found;
	/* A fault whose signal is blocked, as it may be by inheritance, kills. */
	sigemptyset(&bus);
	sigaddset(&bus, SIGBUS);
	pthread_sigmask(SIG_UNBLOCK, &bus, NULL);
}

/* An ELF file starts with its build id, and ends with the places of all its sections. */
static uint32_t crc_of_ends(const struct file_map *map)
{
	const off_t offsets[] = { 0, MAX(map->status.st_size - END_BYTES, 0) };
	uint8_t bytes[END_BYTES];
	uint32_t crc = 0;

	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		ssize_t size = pread(map->fd, bytes, sizeof(bytes), offsets[i]);

		crc = lzma_crc32(bytes, size > 0 ? (size_t)size : 0, crc);
	}
	return crc;
}

struct file_map *file_map_open(int fd, void **memory, size_t *size)
{
	struct stat status;

	if (fstat(fd, &status) != 0 || status.st_size <= 0)
		return NULL;
	/* A memory page of zeroes follows, to end a string or a list that has lost its own end. */
	size_t reserved_bytes = (size_t)status.st_size + (size_t)getpagesize();
	char *start = map_private(NULL, reserved_bytes, MAP_ANONYMOUS, -1);

	if (start == MAP_FAILED)
		return NULL;
	if (map_private(start, (size_t)status.st_size, MAP_FIXED, fd) == MAP_FAILED) {
		munmap(start, reserved_bytes);
		return NULL;
	}
	struct file_map *map = alloc_zeroed(1, sizeof(*map));

	*map = (struct file_map){
		.memory = start, .reserved_bytes = reserved_bytes, .fd = fd, .status = status
	};
	map->ends_crc = crc_of_ends(map);
	LIST_INSERT_HEAD(&maps, map, link);
	catch_bus_errors();
	*memory = start;
	*size = (size_t)status.st_size;
	return map;
}

static bool is_same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* `cp -p` sets the time of modification back. That of change also moves at a mere rename. */
bool file_map_is_intact(struct file_map *map)
{
	struct stat now;

	if (map->has_changed)
		return false;
	if (fstat(map->fd, &now) != 0 || now.st_size != map->status.st_size ||
	    !is_same_time(now.st_mtim, map->status.st_mtim) ||
	    (!is_same_time(now.st_ctim, map->status.st_ctim) && crc_of_ends(map) != map->ends_crc))
		map->has_changed = true;
	else
		map->status = now;
	return !map->has_changed;
}

void file_map_close(struct file_map *map)
{
	if (!map)
		return;
	LIST_REMOVE(map, link);
	munmap(map->memory, map->reserved_bytes);
	free(map);
}
