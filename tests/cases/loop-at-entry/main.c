#include <stdio.h>

#include "case.h"

struct cell {
	struct cell *next;
};

OPAQUE struct cell *last_cell(struct cell *c)
{
	struct cell *at;
	do {
		at = c;
		c = c->next;
	} while (c);
	return at;
}

int main(void)
{
	struct cell list[10] = { 0 };
	long sum = 0;
	for (int i = 0; i < 9; i++)
		list[i].next = &list[i + 1];
	for (int i = 0; i < 100; i++)
		sum += last_cell(list) - list;
	printf("%ld\n", sum);
	return 0;
}
