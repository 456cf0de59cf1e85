/* The files of code that the measured processes have, have had, or are about to have. */
#pragma once

#include <sys/types.h>

#include "code/plan.h"
#include "core/profile.h"
#include "target/procfs.h"

struct module {
	dev_t device;
	ino_t inode;
	uint64_t size;
	char *build_id;     /* NULL if it has none */
	struct code *code;  /* NULL for a file that cannot be read as ELF */
	uint64_t load_bias; /* at the last scan that found it */
	bool is_present;    /* mapped, or about to be */
	bool is_matched, is_measured;
	bool is_stale; /* its file has been written to, and may not be read again */
	int watch;
	uint64_t mapped_device, mapped_inode; /* see struct mapping */
};

struct modules {
	struct module **items; /* the first program comes first */
	size_t count;
	struct symbol_files *symbol_files; /* may be NULL */
	struct code **in_use;              /* room for modules_in_use() */
	struct plan_options facts;         /* those that tell of the processes */
	uint64_t arrivals;                 /* rises when one becomes present */
	uint64_t changes;                  /* rises with anything else that calls for a new plan */
	bool is_main_awaited;              /* some function will get its probes once main() runs */
	bool has_script;
	bool has_unpredicted; /* a loader was launched, and told where to look */
	int watch_fd;         /* readable when modules_next_stale() may have one; it starts as -1 */
};

/* Adds a file of pmbpf's own file system, and the libraries that it will load. */
int modules_predict(struct modules *modules, const char *path);
/* The program that a process would run for the path, not yet present; NULL if there is none. */
struct module *modules_open_program(struct modules *modules, const struct procfs *procfs,
				    const char *path);
void modules_mark_present(struct modules *modules, struct module *module);
/* Some process has code that cannot be looked at. */
void modules_mark_unreadable(struct modules *modules);
/* Adds what the process has mapped. With `only`, no other module stays present. */
void modules_scan(struct modules *modules, const struct procfs *procfs, bool only,
		  struct notes *warnings);
/* The known module that is mapped there, or NULL. */
const struct module *modules_find(const struct modules *modules, const struct mapping *mapping);

/* Takes note that the present modules' constructors have run. */
void modules_mark_started(struct modules *modules);
/* They will run again: those of all modules, or of the absent ones. */
void modules_mark_unstarted(struct modules *modules, bool all);

/* From now on, notices when a module's file is written to. Without inotify, it cannot. */
void modules_watch(struct modules *modules);
void modules_unwatch(struct modules *modules);
/* A module that has just become stale, and so absent; NULL if there is none. */
struct module *modules_next_stale(struct modules *modules);

/* Whether another program can come than the present one. */
bool modules_can_exec(const struct modules *modules);
/* Whether more code can come than the present modules hold. */
bool modules_can_grow(const struct modules *modules);
/* Those that are present or measured. Valid until the next call. */
struct program modules_in_use(const struct modules *modules);
/* Whether that place must hold no probe, and so no hook. */
bool modules_withhold(const struct modules *modules, struct code *code, uint64_t vaddr);
void modules_describe(const struct modules *modules, struct profile *profile);
void modules_free(struct modules *modules);
