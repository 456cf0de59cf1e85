/* Decodes a function, to learn what marks.h describes. */
#pragma once

#include "code/code.h"
#include "code/marks.h"

/* Of the innermost function there; NULL if there is none. It lasts as long as `code`. */
const struct survey *survey_at(struct code *code, uint64_t vaddr);
