/* The engine that samples whole stacks, and counts the distinct ones. Only --off-cpu needs BPF. */
#pragma once

#include "engine/engine.h"

extern const struct engine_type sample_engine;
