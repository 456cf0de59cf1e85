/* Lists, as they are worded in messages. */
#include <stdlib.h>

#include "core/alloc.h"
#include "symbols/names/spec.h"

#define MAX_LISTED_FUNCTIONS 5

char *phrase_list(char **items, size_t count, size_t total, const char *conjunction)
{
	char *text = alloc_string(""), *longer;

	for (size_t i = 0; i < count; i++) {
		if (i > 0 && i + 1 == total)
			longer = alloc_printf("%s %s %s", text, conjunction, items[i]);
		else
			longer = alloc_printf("%s%s%s", text, i ? ", " : "", items[i]);
		free(text);
		free(items[i]);
		text = longer;
	}
	if (total == count)
		return text;
	longer = alloc_printf("%s %s %zu more", text, conjunction, total - count);
	free(text);
	return longer;
}

char *phrase_functions(struct image *image, const uint64_t *vaddrs, size_t count)
{
	char *names[MAX_LISTED_FUNCTIONS];
	size_t listed = count < ARRAY_SIZE(names) ? count : ARRAY_SIZE(names);

	for (size_t i = 0; i < listed; i++)
		names[i] = name_of_function(image, vaddrs[i]);
	return phrase_list(names, listed, count, "and");
}
