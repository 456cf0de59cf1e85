/* Why generated code has no names, and which switch of its runtime would give it some. */
#pragma once

#include "core/lookup.h"
#include "core/profile.h"
#include "engine/stacks/perf_map.h"

enum jit_runtime {
	JIT_UNKNOWN,
	JIT_NODE,
	JIT_JVM,
	JIT_DOTNET,
	JIT_PHP,
};

/* The runtime that a module is part of. */
enum jit_runtime jit_runtime_of(const char *path);

/* It outlasts the processes. Zeroed, it is empty. */
struct jit_advice {
	struct map by_pid;
	struct notes limits; /* that maps have passed */
};

void jit_advice_note(struct jit_advice *advice, int pid, enum jit_runtime runtime,
		     const struct perf_map *map);
/* Only of what costs the tree, which is by function, a notable share of its names or stacks. */
void jit_advice_warn(const struct jit_advice *advice, const struct profile_tree *tree,
		     struct notes *warnings);
void jit_advice_free(struct jit_advice *advice);
