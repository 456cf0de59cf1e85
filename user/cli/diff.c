#include "cli/commands.h"

int command_diff(struct options *options)
{
	(void)options;
	return usage_error("give two saved profiles: pmbpf diff old.json new.json");
}
