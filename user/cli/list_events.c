#include <stdlib.h>

#include "cli/commands.h"
#include "engine/counters.h"

static void print_named(void *context, const char *name, const char *description)
{
	char *reason = counters_try(name);

	if (!reason)
		printf("%-40s %.59s\n", name, description);
	*(size_t *)context += !reason;
	free(reason);
}

int command_list_events(void)
{
	size_t count, named = 0;
	const struct event_kind *kinds = event_kinds(&count);

	for (size_t i = 0; i < count; i++) {
		char *reason = counters_try(kinds[i].name);

		printf("%-20s %-4s %s\n", kinds[i].name, reason ? "no" : "yes",
		       reason ? reason : kinds[i].description);
		free(reason);
	}
	if (counters_have_pmu()) {
		puts("\nThis CPU's own events, by libpfm4's names:");
		event_list_named(print_named, &named);
		if (!named)
			puts("none that libpfm4 knows; rNNN gives an event by its code");
	}
	puts("\nHardware events count user mode; add :k or :uk for the kernel's share.");
	return 0;
}
