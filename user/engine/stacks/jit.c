#include "engine/stacks/jit.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/system.h"
#include "target/tracee_proc.h"

#define MAX_ANCESTORS 4
/* Fields of /proc/PID/stat, and the kernel's PF_FORKNOEXEC. */
#define STAT_PARENT ((enum stat_field)4)
#define STAT_FLAGS ((enum stat_field)9)
#define HAS_NOT_EXECUTED 0x40

/* An address whose function may yet change. */
struct kept_address {
	struct key key;
	uint32_t frame, function;
	int64_t first_ns, last_ns; /* of its samples */
	bool is_waiting;           /* for the map's present version to name it */
};

/* The parent's map as it was at the fork. */
struct inheritance {
	struct jit *parent; /* may be NULL */
	uint32_t version;
	uint64_t size;
	size_t ancestor_count;
};

struct jit {
	struct jits *jits;
	struct stacks *stacks;
	int pid;
	size_t users;
	enum jit_runtime runtime;
	bool is_used, is_behind;
	uint32_t nameless; /* the frame */
	struct perf_map map;
	struct inheritance inherited;
	int64_t now_ns;
	struct map addresses;
	/* The map as the addresses last saw it. */
	uint32_t version;
	int64_t written_ns;
	uint64_t settled_offset;
};

struct jit *jit_open(struct jits *jits, struct stacks *stacks, int pid)
{
	struct jit *jit = alloc_zeroed(1, sizeof(*jit));

	*jit = (struct jit){ .jits = jits,
			     .stacks = stacks,
			     .pid = pid,
			     .users = 1,
			     .nameless = stacks_mark(stacks, JIT_MODULE) };
	perf_map_init(&jit->map, &jits->symbol_bytes);
	return jit;
}

static void locate_through(struct jit *jit, int parent_pid)
{
	struct procfs procfs;

	if (procfs_open(parent_pid, &procfs))
		return;
	perf_map_locate(&jit->map, &procfs, jit->pid);
	procfs_close(&procfs);
}

int jit_locate(struct jit *jit, int parent_pid)
{
	struct procfs procfs;
	int parent = 0;

	if (jit->pid <= 0)
		return 0;
	if (procfs_open(jit->pid, &procfs)) {
		if (jit->map.state == PERF_MAP_NO_PROCESS)
			locate_through(jit, parent_pid ?: getpid());
		return 0;
	}
	perf_map_locate(&jit->map, &procfs, jit->pid);
	if (!procfs.first_thread_is_gone && procfs_stat(&procfs, STAT_FLAGS) & HAS_NOT_EXECUTED)
		parent =
			proc_own_id((int)procfs_stat(&procfs, STAT_PARENT), proc_namespace_depth());
	procfs_close(&procfs);
	return parent;
}

bool jit_is_used(const struct jit *jit)
{
	return jit->is_used;
}

void jit_use(struct jit *jit, enum jit_runtime runtime)
{
	jit->is_used = true;
	jit->runtime = runtime;
}

/* A sample between two versions of a map takes its name from the nearer, if that has one. */
static void note_new_version(struct jit *jit)
{
	for (size_t i = jit->addresses.count; i--;) {
		struct kept_address *kept = jit->addresses.items[i];
		bool is_nearer =
			kept->first_ns + kept->last_ns > jit->written_ns + jit->map.written_ns;

		kept->is_waiting = !jit->version || is_nearer ||
				   (kept->is_waiting && kept->last_ns > jit->written_ns);
		if (!kept->is_waiting)
			map_remove(&jit->addresses, kept);
	}
	jit->version = jit->map.version;
	jit->settled_offset = 0;
}

static uint64_t size_at(struct jit *jit, uint64_t time_ns)
{
	uint64_t size = perf_map_size_at(&jit->map, (int64_t)time_ns);

	if (jit->version != jit->map.version)
		note_new_version(jit);
	jit->written_ns = jit->map.written_ns;
	return size;
}

void jit_inherit(struct jit *jit, struct jit *parent, uint64_t time_ns)
{
	if (jit->inherited.parent)
		return;
	size_at(parent, time_ns);

	/* All that is there: the parent's lines may be guessed to have come later than they did. */
	uint64_t size = (uint64_t)parent->map.status.st_size;

	if (parent->map.state == PERF_MAP_OPEN && parent->inherited.ancestor_count < MAX_ANCESTORS)
		jit->inherited = (struct inheritance){ parent, parent->version, size,
						       parent->inherited.ancestor_count + 1 };
	else
		jit->inherited = parent->inherited;
	if (jit->inherited.parent)
		jit->inherited.parent->users++;
}

void jit_advance(struct jit *jit, uint64_t time_ns)
{
	jit->now_ns = (int64_t)time_ns;
	jit->is_behind =
		!perf_map_read(&jit->map, size_at(jit, time_ns), jit->stacks->names_at_once);
}

static struct jit_symbol *inherited_symbol(const struct jit *jit, uint64_t address)
{
	for (const struct inheritance *from = &jit->inherited; from->parent;
	     from = &from->parent->inherited) {
		struct perf_map *map = &from->parent->map;

		if (map->version != from->version)
			return NULL;
		perf_map_read(map, from->size, true);

		struct jit_symbol *symbol = jit_symbols_find(&map->symbols, address);
		/* What the parent has put there since is not the child's code. */
		if (symbol)
			return symbol->file_offset < from->size ? symbol : NULL;
	}
	return NULL;
}

static uint32_t function_at(struct jit *jit, uint64_t address)
{
	if (jit->is_behind)
		return jit->nameless;
	/* Code is listed before it runs, so a line that seems to come later has been misjudged. */
	struct jit_symbol *symbol = jit_symbols_find(&jit->map.symbols, address)
					    ?: perf_map_read_ahead(&jit->map, address)
					    ?: inherited_symbol(jit, address);

	if (symbol && !symbol->frame && jit->jits->frame_bytes < JIT_MAX_FRAME_BYTES) {
		size_t count = jit->stacks->frames.frame_count;

		symbol->frame = stacks_frame(jit->stacks, symbol->name, JIT_MODULE, 0) + 1;
		if (symbol->frame > count)
			jit->jits->frame_bytes +=
				sizeof(struct profile_frame) + strlen(symbol->name);
	}
	return symbol && symbol->frame ? symbol->frame - 1 : jit->nameless;
}

static void name_late(struct jit *jit, struct kept_address *kept, uint32_t function)
{
	if (!kept->is_waiting || function == jit->nameless)
		return;
	stacks_set_function(jit->stacks, kept->frame, function);
	jit->jits->has_named_late = true;
	/* A dump may have shown its frame, so later samples need another. */
	map_remove(&jit->addresses, kept);
}

uint32_t jit_frame(struct jit *jit, uint64_t address)
{
	const struct key key = { address, 0 };
	uint32_t function = function_at(jit, address);
	struct kept_address *kept = map_find(&jit->addresses, key);

	if (kept)
		name_late(jit, kept, function);
	/* The JVM's map tells of one moment, and the next such map may be nearer to this sample. */
	if (jit->stacks->names_at_once || (function != jit->nameless && jit->runtime != JIT_JVM))
		return function;
	kept = map_find(&jit->addresses, key);
	if (!kept || kept->function != function) {
		uint32_t frame = stacks_address(jit->stacks, function, 0);

		if (frame == function)
			return function;
		kept = kept ?: map_add(&jit->addresses, key, sizeof(*kept));
		*kept = (struct kept_address){ key,         frame, function,
					       jit->now_ns, 0,     function == jit->nameless };
	}
	kept->last_ns = jit->now_ns;
	return kept->frame;
}

void jit_settle(struct jit *jit, bool may_take_long)
{
	if (!jit->is_used)
		return;
	jit->is_behind = !perf_map_read(&jit->map, size_at(jit, monotonic_ns()), may_take_long);
	jit_advice_note(&jit->jits->advice, jit->pid, jit->runtime, &jit->map);
	if (jit->is_behind || jit->settled_offset == jit->map.offset)
		return;
	jit->settled_offset = jit->map.offset;
	for (size_t i = jit->addresses.count; i--;) {
		struct kept_address *kept = jit->addresses.items[i];

		if (kept->is_waiting)
			name_late(jit, kept, function_at(jit, kept->key.first));
	}
}

void jit_end(struct jit *jit)
{
	perf_map_freeze(&jit->map);
	jit_settle(jit, true);
}

void jit_close(struct jit *jit)
{
	if (jit)
		jit_end(jit);
	while (jit && !--jit->users) {
		struct jit *parent = jit->inherited.parent;

		perf_map_close(&jit->map);
		map_free(&jit->addresses);
		free(jit);
		jit = parent;
	}
}

void jits_warn(const struct jits *jits, const struct stacks *stacks,
	       const struct profile_tree *tree, struct notes *warnings)
{
	if (jits->frame_bytes >= JIT_MAX_FRAME_BYTES)
		notes_add(
			warnings,
			"the sampled functions of perf maps have over %zu MiB of names: later ones "
			"show as " JIT_MODULE,
			JIT_MAX_FRAME_BYTES >> 20);
	if (jits->has_named_late && (stacks->coarsened || stacks->lacks_addresses))
		notes_add(warnings,
			  "there were too many distinct addresses to keep until a perf map named "
			  "them: some show as " JIT_MODULE
			  "; sample for less time, or have the map "
			  "written earlier");
	jit_advice_warn(&jits->advice, tree, warnings);
}

void jits_free(struct jits *jits)
{
	jit_advice_free(&jits->advice);
}
