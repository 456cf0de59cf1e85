/* Lists, as they are worded in messages. */
#include <stdlib.h>

#include "core/alloc.h"
#include "core/text.h"
#include "symbols/names/spec.h"

#define MAX_LISTED_FUNCTIONS 5

char *phrase_list(char **items, size_t count, size_t total, const char *conjunction)
{
	struct text_buffer text;
	FILE *out = text_buffer_open(&text);

	for (size_t i = 0; i < count; i++) {
		if (i > 0 && i + 1 == total)
			fprintf(out, " %s %s", conjunction, items[i]);
		else
			fprintf(out, "%s%s", i ? ", " : "", items[i]);
		free(items[i]);
	}
	if (total > count)
		fprintf(out, " %s %zu more", conjunction, total - count);
	return text_buffer_close(&text);
}

char *phrase_functions(struct image *image, const uint64_t *vaddrs, size_t count)
{
	char *names[MAX_LISTED_FUNCTIONS];
	size_t listed = count < ARRAY_SIZE(names) ? count : ARRAY_SIZE(names);

	for (size_t i = 0; i < listed; i++)
		names[i] = name_of_function(image, vaddrs[i]);
	return phrase_list(names, listed, count, "and");
}
