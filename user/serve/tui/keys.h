/* What each key does to the screen's state. panels.c has the help that says so. */
#pragma once

#include "serve/tui/state.h"

void keys_press(struct screen *screen, int key);
