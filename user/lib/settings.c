/* What the environment asks for. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/counting.h"

struct settings settings;

/* 0 for off. */
static unsigned long level_of(const char *text)
{
	static const char *const words[] = { "y", "yes", "true", "on" };

	if (!text)
		return 0;
	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++) {
		if (strcasecmp(text, words[i]) == 0)
			return 1;
	}
	return text[strspn(text, "0123456789")] ? 0 : strtoul(text, NULL, 10);
}

/* The program may change its folder before it ends. */
static void keep_output(const char *path)
{
	char *output = settings.output;
	size_t size = sizeof(settings.output);

	if (!path || !*path)
		return;
	if (*path != '/' && getcwd(output, size - 1))
		strcat(output, "/");
	else
		*output = '\0';
	strncat(output, path, size - strlen(output) - 1);
}

bool settings_read(void)
{
	/* A set-user-ID program writes no file for whoever starts it, and shows no timings. */
	unsigned long level = level_of(secure_getenv("CYCLE_COUNTERS_"));
	struct cycles cycles;

	if (!level)
		return false;
	settings.cycles_error = cycles_open(&cycles);
	cycles_close(&cycles);
	settings.counts_cycles = !settings.cycles_error;
	settings.last_calls = level > 1 ? MIN(level, MAX_LAST_CALLS) : 0;
	keep_output(secure_getenv("PMBPF_OUTPUT"));
	return true;
}

const char *settings_event_name(void)
{
	return settings.counts_cycles ? "cycles" : "wall-tsc";
}
