#include "engine/stacks/perf_map.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/rights.h"
#include "core/system.h"
#include "target/tracee_proc.h"

#define CHUNK_BYTES 16384
#define ALLOWANCE_BYTES ((uint64_t)256 << 10)
/* A file's times and a process's start are both told in ticks of up to 10 ms. */
#define CLOCKS_SLACK_NS (20 * (int64_t)NS_PER_MS)

static int64_t ns_of(struct timespec time)
{
	/* The file's owner can set any time. */
	return MAX(MIN(time.tv_sec, 1L << 33), 0) * (int64_t)NS_PER_SECOND + time.tv_nsec;
}

static int64_t to_monotonic(clockid_t clock, int64_t time_ns)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return time_ns - ns_of(now) + (int64_t)monotonic_ns();
}

static void close_if_open(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

void perf_map_init(struct perf_map *map, size_t *all_bytes)
{
	*map = (struct perf_map){ .symbols.all_bytes = all_bytes, .folder_fd = -1, .fd = -1 };
}

/* Returns the pid that the process knows itself by; 0 if it has ended. */
static int take_view(struct perf_map *map, const struct procfs *procfs)
{
	int id = (int)system_number(system_line("Tgid:", "/proc/%d/status", procfs->id), 10, 0);
	char *users = system_line("Uid:", "/proc/%d/status", procfs->id);
	/* The last is the one that owns new files. */
	long long user = system_number(alloc_string(strrchr(users ?: "", '\t')), 10, -1);
	int own_pid = proc_innermost_id(id);
	uint64_t start_ns = proc_start_time(id) * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));

	free(users);
	if (user < 0 || proc_has_ended(procfs->id))
		return 0;
	map->user = (uid_t)user;
	map->process_start_ns = to_monotonic(CLOCK_BOOTTIME, (int64_t)start_ns);
	account_free(map->account);
	map->account = account_copy(procfs->account);
	close_if_open(&map->folder_fd);
	/* A handle reads nothing. Files in it are opened with the process's rights. */
	map->folder_fd =
		openat(procfs->root_fd, "tmp", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	map->error = map->folder_fd < 0 ? errno : 0;
	if (map->state <= PERF_MAP_ABSENT)
		map->state = map->error ? PERF_MAP_NO_FOLDER : PERF_MAP_ABSENT;
	return own_pid;
}

void perf_map_locate(struct perf_map *map, const struct procfs *procfs, int pid)
{
	int own_pid = take_view(map, procfs);

	if (!own_pid)
		return;
	map->is_guessed = pid != procfs->pid;
	/* Nothing tells which pid a process that has ended had in another namespace. */
	if (map->is_guessed && own_pid != procfs->pid)
		close_if_open(&map->folder_fd);
	snprintf(map->name, sizeof(map->name), "perf-%d.map", map->is_guessed ? pid : own_pid);
}

static bool is_same_file(const struct stat *left, const struct stat *right)
{
	return left->st_dev == right->st_dev && left->st_ino == right->st_ino;
}

/* Anyone can write in /tmp. A second hard link could make a map of one of root's files. */
static enum perf_map_state judge(const struct perf_map *map, const struct stat *status)
{
	if (!S_ISREG(status->st_mode) || status->st_nlink > 1)
		return PERF_MAP_NOT_REGULAR;
	return status->st_uid && status->st_uid != map->user ? PERF_MAP_FOREIGN : PERF_MAP_OPEN;
}

/* Returns whether another file is open now. The old one serves until then, even if deleted. */
static bool open_if_new(struct perf_map *map)
{
	struct stat named, opened;

	if (fstatat(map->folder_fd, map->name, &named, AT_SYMLINK_NOFOLLOW) ||
	    (map->fd >= 0 && is_same_file(&named, &map->status)))
		return false;
	enum perf_map_state state = judge(map, &named);
	int fd = state == PERF_MAP_OPEN
			 ? open_regular_file_as(map->account, map->folder_fd, map->name)
			 : -1;

	if (fd >= 0 && fstat(fd, &opened) == 0 && is_same_file(&named, &opened) &&
	    judge(map, &opened) == PERF_MAP_OPEN) {
		close_if_open(&map->fd);
		map->fd = fd;
		return true;
	}
	if (map->fd < 0 && fd < 0) {
		map->state = state == PERF_MAP_OPEN ? PERF_MAP_UNREADABLE : state;
		map->error = -fd;
	}
	close_if_open(&fd);
	return false;
}

static void read_tail(const struct perf_map *map, off_t size, char tail[PERF_MAP_TAIL_BYTES])
{
	off_t length = MIN(size, PERF_MAP_TAIL_BYTES);

	memset(tail, 0, PERF_MAP_TAIL_BYTES);
	if (pread(map->fd, tail, (size_t)length, size - length) < 0)
		tail[0] = '\0';
}

/* Whether the change since the last poll is more text after the same text. */
static bool has_only_grown(const struct perf_map *map, const struct stat *now)
{
	char tail[PERF_MAP_TAIL_BYTES];

	read_tail(map, map->status.st_size, tail);
	return now->st_size > map->status.st_size && memcmp(tail, map->tail, sizeof(tail)) == 0;
}

static void poll_file(struct perf_map *map)
{
	bool is_first = map->fd < 0;
	int64_t earlier_ns = is_first ? map->process_start_ns : map->polled_ns;
	struct stat now;

	map->polled_ns = (int64_t)monotonic_ns();
	map->allowance = ALLOWANCE_BYTES;
	if (map->is_frozen || map->folder_fd < 0)
		return;
	bool is_new = open_if_new(map);

	if (map->fd < 0 || fstat(map->fd, &now) ||
	    (!is_new && now.st_size == map->status.st_size &&
	     ns_of(now.st_mtim) == ns_of(map->status.st_mtim)))
		return;
	map->is_rewritten |= is_new || !has_only_grown(map, &now);
	map->earlier_ns = earlier_ns;
	map->earlier_size = (uint64_t)map->status.st_size;
	map->changed_ns = MIN(to_monotonic(CLOCK_REALTIME, ns_of(now.st_mtim)), map->polled_ns);
	map->status = now;
	map->state = PERF_MAP_OPEN;
	read_tail(map, now.st_size, map->tail);
}

static void start_anew(struct perf_map *map)
{
	/* Some file systems keep whole seconds. */
	int64_t slack_ns = map->status.st_mtim.tv_nsec ? CLOCKS_SLACK_NS : (int64_t)NS_PER_SECOND;

	jit_symbols_clear(&map->symbols);
	map->version++;
	map->is_rewritten = map->is_in_line = false;
	map->offset = map->earlier_size = map->unfinished_size = 0;
	/* An earlier process of that pid wrote it. This one may yet append to it. */
	if (map->changed_ns + slack_ns < map->process_start_ns) {
		map->state = PERF_MAP_STALE;
		map->offset = (uint64_t)map->status.st_size;
	}
}

uint64_t perf_map_size_at(struct perf_map *map, int64_t time_ns)
{
	if (time_ns >= map->polled_ns)
		poll_file(map);
	uint64_t size = (uint64_t)map->status.st_size;

	if (map->is_rewritten && map->version && time_ns < map->changed_ns)
		return map->offset;
	if (map->is_rewritten)
		start_anew(map);
	map->written_ns = map->changed_ns;
	if (time_ns >= map->changed_ns)
		return size;
	if (time_ns <= map->earlier_ns)
		return map->earlier_size;

	/* Lines bear no times, so they are taken to have come at an even pace. */
	double part =
		(double)(time_ns - map->earlier_ns) / (double)(map->changed_ns - map->earlier_ns);

	return map->earlier_size + (uint64_t)(part * (double)(size - map->earlier_size));
}

static void give_up(struct perf_map *map)
{
	jit_symbols_clear(&map->symbols);
	map->state = PERF_MAP_GIVEN_UP;
	map->is_frozen = true;
	map->offset = (uint64_t)map->status.st_size;
}

/* Which lines are wanted: those that end by `size`, up to the first that names `address`. */
struct wanted {
	uint64_t size;
	uint64_t address; /* 0 for none */
	bool may_take_long;
};

/* Returns whether there may be more to take. */
static bool take_chunk(struct perf_map *map, const struct wanted *wanted)
{
	char chunk[CHUNK_BYTES];
	ssize_t count = pread(map->fd, chunk, MIN(sizeof(chunk), wanted->size - map->offset),
			      (off_t)map->offset);
	const char *line = chunk, *end = chunk + MAX(count, 0);
	bool is_found = false;

	while (line < end && !is_found) {
		const char *newline = memchr(line, '\n', (size_t)(end - line));
		size_t length = (size_t)((newline ?: end) - line);

		if (!newline && length < sizeof(chunk))
			break;
		if (!map->is_in_line &&
		    jit_symbols_add(&map->symbols, line, length, map->offset + (line - chunk)))
			is_found =
				wanted->address && jit_symbols_find(&map->symbols, wanted->address);
		map->is_in_line = !newline;
		line += length + (newline != NULL);
	}
	uint64_t taken = (uint64_t)(line - chunk);

	if (!taken)
		map->unfinished_size = wanted->size;
	map->offset += taken;
	map->read_bytes += taken;
	map->allowance -= MIN(map->allowance, taken);
	return taken && !is_found;
}

static bool take_lines(struct perf_map *map, const struct wanted *wanted)
{
	/* The text on disk is no longer the one that the symbols are from. */
	if (map->is_rewritten || wanted->size == map->unfinished_size)
		return true;
	if (wanted->size > map->offset + PERF_MAP_MAX_BYTES) {
		jit_symbols_clear(&map->symbols);
		map->offset = wanted->size - PERF_MAP_MAX_BYTES;
		map->has_skipped = map->is_in_line = true;
	}
	while (map->offset < wanted->size) {
		if (!map->allowance && !wanted->may_take_long)
			return false;
		if (map->read_bytes > PERF_MAP_MAX_READ_BYTES)
			give_up(map);
		else if (!take_chunk(map, wanted))
			break;
	}
	return true;
}

bool perf_map_read(struct perf_map *map, uint64_t size, bool may_take_long)
{
	return take_lines(map, &(struct wanted){ size, 0, may_take_long });
}

struct jit_symbol *perf_map_read_ahead(struct perf_map *map, uint64_t address)
{
	take_lines(map, &(struct wanted){ (uint64_t)map->status.st_size, address, false });
	return jit_symbols_find(&map->symbols, address);
}

void perf_map_freeze(struct perf_map *map)
{
	poll_file(map);
	map->is_frozen = true;
	close_if_open(&map->folder_fd);
}

void perf_map_close(struct perf_map *map)
{
	jit_symbols_clear(&map->symbols);
	close_if_open(&map->folder_fd);
	close_if_open(&map->fd);
	account_free(map->account);
}
