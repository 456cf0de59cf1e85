#include "target/marks.h"

#include "core/alloc.h"
#include "core/system.h"

void marks_set(struct marks *marks, int pid, uint64_t at_ns)
{
	marks_take(marks, pid);
	*ARRAY_APPEND(marks->items, marks->count) = (struct mark){ pid, at_ns };
}

static struct mark remove_mark(struct marks *marks, size_t index)
{
	struct mark removed = marks->items[index];

	marks->items[index] = marks->items[--marks->count];
	return removed;
}

uint64_t marks_take(struct marks *marks, int pid)
{
	for (size_t i = 0; i < marks->count; i++) {
		if (marks->items[i].pid == pid)
			return remove_mark(marks, i).at_ns;
	}
	return 0;
}

int marks_take_due(struct marks *marks, uint64_t now_ns)
{
	for (size_t i = 0; i < marks->count; i++) {
		if (marks->items[i].at_ns <= now_ns)
			return remove_mark(marks, i).pid;
	}
	return 0;
}

uint64_t marks_earliest_ns(const struct marks *marks)
{
	uint64_t earliest_ns = 0;

	for (size_t i = 0; i < marks->count; i++)
		earliest_ns = earlier_deadline(earliest_ns, marks->items[i].at_ns);
	return earliest_ns;
}
