/* The engine that measures calls from inside the target, through jumps written over its code. */
#pragma once

#include "engine/engine.h"

extern const struct engine_type patch_engine;
