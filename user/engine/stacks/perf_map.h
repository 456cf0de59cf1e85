/*
 * One process's /tmp/perf-PID.map, followed as it appears, grows and is rewritten. Its folder is
 * held, so it can be read when the process and its mounts are gone. Times are monotonic.
 */
#pragma once

#include <sys/stat.h>

#include "engine/stacks/jit_symbols.h"
#include "target/procfs.h"

/* Of a longer file, only this much of the end is read. */
#define PERF_MAP_MAX_BYTES ((uint64_t)128 << 20)
/* After reading this much of one map, pmbpf gives it up. */
#define PERF_MAP_MAX_READ_BYTES (8 * PERF_MAP_MAX_BYTES)
#define PERF_MAP_TAIL_BYTES 256

enum perf_map_state {
	PERF_MAP_NO_PROCESS, /* it had ended, or may not be looked into */
	PERF_MAP_NO_FOLDER,
	PERF_MAP_ABSENT,
	PERF_MAP_NOT_REGULAR,
	PERF_MAP_FOREIGN,
	PERF_MAP_UNREADABLE,
	PERF_MAP_STALE,
	PERF_MAP_GIVEN_UP,
	PERF_MAP_OPEN,
};

struct perf_map {
	enum perf_map_state state;
	int error;     /* the errno of PERF_MAP_NO_FOLDER and PERF_MAP_UNREADABLE */
	char name[24]; /* in /tmp */
	struct jit_symbols symbols;
	uint32_t version;   /* rises when the symbols start anew */
	int64_t written_ns; /* when the text of this version last changed */
	uint64_t offset;    /* up to which the lines are among the symbols */
	struct stat status; /* at the last look */
	bool has_skipped;   /* the start of a long file */
	bool is_guessed;    /* it was located through the parent */

	/* The rest is private. */
	int folder_fd, fd;
	uid_t user;
	struct account *account;
	int64_t process_start_ns;
	bool is_frozen, is_rewritten, is_in_line;
	/* The file's last change: its end, its time, and the poll and the size before it. */
	char tail[PERF_MAP_TAIL_BYTES];
	int64_t polled_ns, changed_ns, earlier_ns;
	uint64_t earlier_size;
	uint64_t unfinished_size; /* at which it was seen to end within a line */
	uint64_t allowance, read_bytes;
};

/* `all_bytes` is for struct jit_symbols. */
void perf_map_init(struct perf_map *map, size_t *all_bytes);
/*
 * Notes the process's /tmp, pid and user. It may be called again, in case they have changed. For a
 * process that has ended, `procfs` may be its parent's, whose /tmp and user it probably had.
 */
void perf_map_locate(struct perf_map *map, const struct procfs *procfs, int pid);

/*
 * Looks at the file, unless that was done since `time_ns`. Returns how long it probably was at that
 * time. A rewrite by then has cleared the symbols.
 */
uint64_t perf_map_size_at(struct perf_map *map, int64_t time_ns);
/*
 * Takes in the whole lines up to that size. Unless it `may_take_long`, it does a few milliseconds'
 * work for each look at the file, and returns false if that was not enough.
 */
bool perf_map_read(struct perf_map *map, uint64_t size, bool may_take_long);
/* Goes on, as briefly, to the first line that names the address. NULL if none does. */
struct jit_symbol *perf_map_read_ahead(struct perf_map *map, uint64_t address);

/* Takes a last look, for when the process has ended and another may get its pid. */
void perf_map_freeze(struct perf_map *map);
void perf_map_close(struct perf_map *map);
