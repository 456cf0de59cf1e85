/* The padding in and after a function, and which of it a patch may use. */
#pragma once

#include "code/code.h"
#include "code/marks.h"

/* Where the padding after a function that ends at `end` does. */
uint64_t padding_end(struct code *code, uint64_t end);
/* Adds MARK_DEAD to a survey that has all its other marks. */
void padding_mark_dead(struct code *code, struct survey *survey);
