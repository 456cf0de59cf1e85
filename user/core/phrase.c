#include "core/phrase.h"

#include <stdlib.h>

#include "core/shorten.h"
#include "core/text.h"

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

char *phrase_names(char **names, size_t count, size_t total, const char *conjunction)
{
	shorten_names(names, count, BRIEF_NAME_WIDTH);
	return phrase_list(names, count, total, conjunction);
}
