/*
 * Shows how a function's time divides between two of its steps.
 *
 *     cc -O2 -Iinclude examples/cycle_counter.c build/libpmbpf.a -o cycle_counter
 *     CYCLE_COUNTERS_=y ./cycle_counter
 *     sudo pmbpf --region '*' ./cycle_counter
 */
#include <stdio.h>
#include <stdlib.h>

#include <pmbpf/cycle_counter.h>

#define COUNT 1001

static int compare(const void *left, const void *right)
{
	unsigned a = *(const unsigned *)left, b = *(const unsigned *)right;

	return (a > b) - (a < b);
}

static unsigned median(unsigned seed)
{
	CYCLE_COUNTER_TIC();
	unsigned numbers[COUNT];

	CYCLE_COUNTER_TIC(fill);
	for (int i = 0; i < COUNT; i++)
		numbers[i] = seed = seed * 69069 + 1;
	CYCLE_COUNTER_TOC(fill);

	CYCLE_COUNTER_TIC(sort);
	qsort(numbers, COUNT, sizeof(*numbers), compare);
	CYCLE_COUNTER_TOC(sort);

	CYCLE_COUNTER_TOC();
	return numbers[COUNT / 2];
}

int main(void)
{
	unsigned value = 1;

	for (int round = 0; round < 100; round++)
		value = median(value);
	printf("%u\n", value);
	display_cycle_counters();
	return EXIT_SUCCESS;
}
