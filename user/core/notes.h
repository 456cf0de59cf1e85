/* A list of distinct sentences for the user, such as a profile's warnings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct notes {
	char **lines;
	size_t count;
};

/* Returns false if the list already holds that sentence. */
bool notes_add(struct notes *notes, const char *format, ...) __attribute__((format(printf, 2, 3)));
void notes_free(struct notes *notes);
