/* Follows a function's control flow, to learn what body.h describes. */
#pragma once

#include "code/code.h"

/* The code that runs from `start` until it returns or leaves its function. Never NULL. */
struct body *code_body(struct code *code, uint64_t start);
