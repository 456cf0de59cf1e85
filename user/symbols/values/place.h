/* A place in the code at which values are read. */
#pragma once

#include "symbols/elf/image.h"

enum place_kind {
	PLACE_FUNCTION, /* its entry and its return */
	PLACE_ENTRY,    /* of a function, as a point of a span */
	PLACE_RETURN,   /* likewise */
	PLACE_USDT,
	PLACE_REGION,
};

struct value_place {
	struct image *image;
	uint64_t vaddr; /* of the function's start, or of the probe */
	enum place_kind kind;
	bool is_ifunc;
	bool is_end; /* of a span */
	const char *usdt_arguments;
};
