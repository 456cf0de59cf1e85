/* How wide text for people may be, in a terminal's columns. */
#pragma once

#include <stddef.h>

/* Where nothing tells the width. Sentences are no wider on any terminal. */
#define USUAL_WIDTH 100
#define LEAST_WIDTH 60

/* $COLUMNS if that is a sane number, else the width of the terminal at `fd`, else the usual. */
size_t width_of_output(int fd);
