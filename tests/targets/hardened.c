/*
 * Each way out of a function, for compilers to harden. It prints how often each one ran.
 * choose() and descend() touch 10 pages a call, after their callees have returned.
 */
#include <stdio.h>

#include "work.h"

static volatile long sink;
static long leaves, chooses, forwards, descends;

OPAQUE long leaf(long x)
{
	leaves++;
	return x + 1;
}

static long (*volatile hook)(long) = leaf;

OPAQUE long choose(long x)
{
	long result = 9;

	chooses++;
	switch (x % 6) {
	case 0:
		result = leaf(x);
		break;
	case 1:
		result = leaf(x) * 3;
		break;
	case 2:
		result = hook(x) + 5;
		break;
	case 3:
		result = x * sink;
		break;
	case 4:
		result = leaf(x) - hook(x);
		break;
	}
	touch_pages(10);
	return result;
}

OPAQUE long forward(long x)
{
	forwards++;
	if (x % 3 == 0)
		return x;
	return x % 3 == 1 ? leaf(x) : hook(x);
}

/* With split stacks, its frames fill several segments. */
OPAQUE long descend(long depth)
{
	volatile char room[8000];

	descends++;
	room[0] = (char)(depth ? descend(depth - 1) : hook(0));
	touch_pages(10);
	return room[0];
}

int main(void)
{
	for (long i = 0; i < 30; i++)
		sink += choose(i) + forward(i);
	for (int i = 0; i < 3; i++)
		sink += descend(19);
	printf("{\"leaf\":%ld,\"choose\":%ld,\"forward\":%ld,\"descend\":%ld}\n", leaves, chooses,
	       forwards, descends);
	return 0;
}
