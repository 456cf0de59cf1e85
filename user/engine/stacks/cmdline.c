#include "engine/stacks/cmdline.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/system.h"
#include "target/procfs.h"

/* Later titles tell what a server is doing at the moment, and would split it into many rows. */
#define YOUTH_NS NS_PER_SECOND
#define NEVER UINT64_MAX
/* The kernel tells of an exec before it has set the arguments up. */
#define EXEC_PAUSE_NS 100000
#define EXEC_PAUSES 10

static void set_text(struct cmdline *cmdline, const char *text)
{
	if (text && cmdline->text && strcmp(text, cmdline->text) == 0)
		return;
	char *copy = alloc_string(text);

	free(cmdline->text);
	cmdline->text = copy;
	cmdline->version++;
}

/* An exec changes the name before the arguments, so this is to be asked after reading them. */
static bool bears_name(const struct procfs *procfs, const char *name)
{
	char *now = system_line("", "/proc/%d/comm", procfs->id);
	size_t length = now ? strlen(now) : 0;

	/* The line has lost its white space. */
	name += strspn(name, " \t");
	bool is_same = now && strncmp(now, name, length) == 0 && strchr(" \t\n", name[length]);

	free(now);
	return is_same;
}

static void read_text(struct cmdline *cmdline, int pid, const char *name, int pauses)
{
	struct procfs procfs;

	if (pid <= 0 || procfs_open(pid, &procfs))
		return;
	char *text = procfs_cmdline(&procfs);

	while (!text && pauses--) {
		nanosleep(&(struct timespec){ .tv_nsec = EXEC_PAUSE_NS }, NULL);
		text = procfs_cmdline(&procfs);
	}
	if (text && (procfs.first_thread_is_gone || bears_name(&procfs, name)))
		set_text(cmdline, text);
	free(text);
	procfs_close(&procfs);
}

void cmdline_expect_change(struct cmdline *cmdline)
{
	cmdline->young_since_ns = cmdline->due_ns = monotonic_ns();
}

void cmdline_discover(struct cmdline *cmdline, int pid, const char *name)
{
	read_text(cmdline, pid, name, 0);
	cmdline_expect_change(cmdline);
	if (cmdline->text)
		cmdline->due_ns = NEVER;
}

void cmdline_exec(struct cmdline *cmdline, int pid, const char *name)
{
	set_text(cmdline, NULL);
	read_text(cmdline, pid, name, EXEC_PAUSES);
	cmdline_expect_change(cmdline);
}

void cmdline_refresh(struct cmdline *cmdline, int pid, const char *name)
{
	uint64_t now_ns = cmdline->due_ns == NEVER ? 0 : monotonic_ns();

	if (now_ns < cmdline->due_ns)
		return;
	uint64_t age_ns = now_ns - cmdline->young_since_ns;

	read_text(cmdline, pid, name, 0);
	cmdline->due_ns = age_ns < YOUTH_NS ? now_ns + age_ns / 2 + NS_PER_MS : NEVER;
}

void cmdline_inherit(struct cmdline *cmdline, const struct cmdline *parent)
{
	set_text(cmdline, parent->text);
	cmdline_expect_change(cmdline);
}

void cmdline_free(struct cmdline *cmdline)
{
	free(cmdline->text);
}
