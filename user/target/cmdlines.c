#include "target/cmdlines.h"

#include <argz.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/system.h"
#include "target/procfs.h"

/* Past this, later processes go by their names. */
#define MAX_BYTES (32 << 20)
#define TITLE_NS NS_PER_SECOND
#define SETTLE_INTERVAL_NS (25 * NS_PER_MS)

struct cmdline {
	struct key key;
	char text[];
};

static struct cmdline *find(const struct cmdlines *cmdlines, int pid)
{
	return map_find(&cmdlines->by_pid, (struct key){ (uint64_t)pid, 0 });
}

static size_t size_of(const char *text)
{
	return sizeof(struct cmdline) + strlen(text) + 1;
}

/* Takes over `text`, which may be NULL. */
static void replace(struct cmdlines *cmdlines, int pid, char *text)
{
	struct cmdline *line = find(cmdlines, pid);

	if (line) {
		cmdlines->bytes -= size_of(line->text);
		map_remove(&cmdlines->by_pid, line);
	}
	if (text && cmdlines->bytes < MAX_BYTES) {
		line = map_add(&cmdlines->by_pid, (struct key){ (uint64_t)pid, 0 }, size_of(text));
		memcpy(line->text, text, strlen(text) + 1);
		cmdlines->bytes += size_of(text);
	}
	free(text);
}

static char *read_line(int pid)
{
	struct procfs procfs;
	char *text = procfs_open(pid, &procfs) ? NULL : procfs_cmdline(&procfs);

	procfs_close(&procfs);
	return text;
}

void cmdlines_read(struct cmdlines *cmdlines, int pid)
{
	if (cmdlines->are_kept)
		replace(cmdlines, pid, read_line(pid));
}

void cmdlines_expect(struct cmdlines *cmdlines, int pid, char *const *command, size_t count)
{
	char *arguments = NULL;
	size_t size = 0;

	for (size_t i = 0; cmdlines->are_kept && i < count; i++)
		argz_add(&arguments, &size, command[i]);
	replace(cmdlines, pid, cmdline_join(arguments, MIN(size, MAX_CMDLINE_BYTES)));
	free(arguments);
}

void cmdlines_inherit(struct cmdlines *cmdlines, int pid, int parent_pid)
{
	const char *text = cmdlines_find(cmdlines, parent_pid);

	if (!text || find(cmdlines, pid) || cmdlines->bytes >= MAX_BYTES)
		return;
	replace(cmdlines, pid, alloc_string(text));
	marks_set(&cmdlines->forked, pid, monotonic_ns() + TITLE_NS);
	cmdlines->settle_at_ns = cmdlines->settle_at_ns ?: monotonic_ns() + SETTLE_INTERVAL_NS;
}

void cmdlines_settle(struct cmdlines *cmdlines)
{
	struct marks *forked = &cmdlines->forked;

	for (size_t i = 0; i < forked->count; i++) {
		char *text = read_line(forked->items[i].pid);

		if (text)
			replace(cmdlines, forked->items[i].pid, text);
		else
			forked->items[i].at_ns = 1;
	}
	while (marks_take_due(forked, monotonic_ns()))
		continue;
	cmdlines->settle_at_ns = forked->count ? monotonic_ns() + SETTLE_INTERVAL_NS : 0;
}

const char *cmdlines_find(const struct cmdlines *cmdlines, int pid)
{
	const struct cmdline *line = find(cmdlines, pid);

	return line ? line->text : NULL;
}

void cmdlines_free(struct cmdlines *cmdlines)
{
	map_free(&cmdlines->by_pid);
	free(cmdlines->forked.items);
}
