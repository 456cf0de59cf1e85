#include "engine/engine.h"
#include "engine/patch/patch.h"
#include "engine/sample/sampler.h"
#include "engine/uprobe/uprobes.h"

/* Uprobes are for the functions that the patch engine has left. */
const struct engine_type *const engine_table[MAX_ENGINES + 1] = { &patch_engine, &uprobe_engine,
								  &sample_engine };
