/* The arguments of a USDT probe, from the assembler's operands in its note. */
#pragma once

#include "symbols/elf/image.h"
#include "value.h"

struct usdt_argument {
	const char *text; /* in the note, so without an end */
	int length;
	unsigned bytes;
	bool is_signed, is_float;
	const char *operand; /* the end of `text` */
};

/* Takes the next one off the front of a probe's `arguments`. False if there is none. */
bool usdt_next_argument(const char **arguments, struct usdt_argument *argument);
/* False for what a probe cannot read, such as a thread-local variable. */
bool usdt_argument_path(struct image *image, const struct usdt_argument *argument,
			struct value_path *path);
