/* The engine that sees each call through uprobes, and never writes to the target. */
#pragma once

#include "engine/engine.h"

extern const struct engine_type uprobe_engine;
