/* Lays the screen out: two lines of heading, the list or a panel, and a last line for the keys. */
#pragma once

#include "serve/tui/state.h"

void draw_screen(struct screen *screen);
