/* Lists, as they are worded in messages. */
#include <stdlib.h>

#include "core/alloc.h"
#include "core/text.h"
#include "symbols/names/spec.h"

#define MAX_LISTED_FUNCTIONS 5

char *phrase_functions(struct image *image, const uint64_t *vaddrs, size_t count)
{
	char *names[MAX_LISTED_FUNCTIONS];
	size_t listed = count < ARRAY_SIZE(names) ? count : ARRAY_SIZE(names);

	for (size_t i = 0; i < listed; i++)
		names[i] = name_of_function(image, vaddrs[i]);
	return phrase_names(names, listed, count, "and");
}
