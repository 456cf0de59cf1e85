#include "engine/engine.h"
#include "engine/sample/sampler.h"
#include "engine/uprobe/uprobes.h"

const struct engine_type *const engine_table[MAX_ENGINES + 1] = { &uprobe_engine, &sample_engine };
