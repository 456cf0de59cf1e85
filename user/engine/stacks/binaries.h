/* The code that processes map, and what is known of each address in it that a stack has passed. */
#pragma once

#include <elf.h>

#include "engine/stacks/file_lines.h"
#include "symbols/elf/rule.h"
#include "target/procfs.h"

#ifdef __aarch64__
#define SAMPLED_MACHINE EM_AARCH64
#else
#define SAMPLED_MACHINE EM_X86_64
#endif

struct place {
	struct key key;
	uint32_t frame;    /* the address's own, if lines are kept; else its function's */
	bool is_probes;    /* in the kernel's pages for uprobes, or the next */
	bool is_hook;      /* in the patch engine's code, which has no unwind tables */
	bool is_generated; /* at run time; `frame` is then the one for code without a name */
	struct rule_flags flags;
	size_t step_count;
	struct rule_step steps[];
};

struct binary;

/* Set the first three, and zero the rest. */
struct binaries {
	struct stacks *stacks;
	const struct map *probe_code;      /* see struct tracker; may be NULL */
	struct symbol_files *symbol_files; /* may be NULL */
	struct binary **items;
	size_t count;
	struct notes warnings;
	struct line_problems line_problems;
	uint64_t longest_look_up_ns; /* of lines, during which no records were read */
};

/*
 * What `mapping` maps; its path may be a name such as `[vdso]`, or empty. A file is opened at once,
 * through the process, or else through its parent or by its path. A sweep may close it while it has
 * no user.
 */
struct binary *binaries_get(struct binaries *binaries, const struct mapping *mapping, int pid,
			    int parent_pid);
const char *binary_path(const struct binary *binary);
void binary_use(struct binary *binary);
void binary_release(struct binary *binary);

/* Valid while the binary has a user. */
const struct place *binaries_place(struct binaries *binaries, struct binary *binary,
				   uint64_t file_offset);

/* Gives the places their lines. Returns false if the deadline came first. */
bool binaries_look_up_lines(struct binaries *binaries, uint64_t deadline_ns);
/* The file whose addresses were sampled. NULL if it is closed, or several builds had that path. */
struct image *binaries_image(const struct binaries *binaries, const char *path);

/* Closes all but a few of the files that no process maps any more. */
void binaries_sweep(struct binaries *binaries);
void binaries_free(struct binaries *binaries);
