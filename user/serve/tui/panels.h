/* The panels of text that take the list's place, made of the report's own views. */
#pragma once

#include "serve/tui/state.h"

/* The caller frees it. */
char *panel_text(const struct screen *screen, size_t width);
