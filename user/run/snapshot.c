#include "run/snapshot.h"

int snapshot_take(struct selection *selection, struct collector *collector, struct profile *profile)
{
	selection_describe(selection, profile);
	collector_describe(collector, profile);
	return collector_read(collector, selection->rows, selection->count, profile);
}
