#include "symbols/names/option_set.h"

#include "core/alloc.h"

bool option_set_has(const struct option_set *set, size_t index)
{
	for (size_t i = 0; i < set->count; i++) {
		if (set->items[i] == index)
			return true;
	}
	return false;
}

void option_set_add(struct option_set *set, size_t index)
{
	if (option_set_has(set, index))
		return;

	size_t *place = ARRAY_APPEND(set->items, set->count);

	for (; place > set->items && place[-1] > index; place--)
		*place = place[-1];
	*place = index;
}

void option_set_merge(struct option_set *set, const struct option_set *other)
{
	for (size_t i = 0; i < other->count; i++)
		option_set_add(set, other->items[i]);
}
