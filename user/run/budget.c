#include "run/budget.h"

#include <stdlib.h>

#include "core/alloc.h"

struct budget {
	struct budget_options options;
};

struct budget *budget_open(const struct budget_options *options)
{
	struct budget *budget = alloc_zeroed(1, sizeof(*budget));

	budget->options = *options;
	return budget;
}

void budget_close(struct budget *budget)
{
	free(budget);
}

uint64_t budget_deadline_ns(const struct budget *budget)
{
	(void)budget;
	return 0;
}

int budget_timer(struct budget *budget)
{
	(void)budget;
	return 0;
}

void budget_switch(struct budget *budget, bool on)
{
	(void)budget;
	(void)on;
}

void budget_reset(struct budget *budget)
{
	(void)budget;
}

void budget_describe(struct budget *budget, struct profile *profile)
{
	profile->overhead.budget = budget->options.limit;
}
