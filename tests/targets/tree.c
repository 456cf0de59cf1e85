/*
 * Call paths of known shape, on which each call takes a known number of page faults.
 *
 *   tree diamond THREADS  each thread: top -> left (twice), right -> leaf; and leaf on its own
 *   tree deep DEPTH       one recursion of dive(), with leaf() at its bottom
 *   tree wide DEPTH       every sequence of zero() and one() of that length
 *   tree escape           leaf() is called before and after a longjmp out of left()
 *   tree hold             leaf() once for each line of input, all inside top()
 *   tree churn            likewise, while two threads run the diamond over and over
 */
#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "work.h"

static jmp_buf outside;
static atomic_bool is_over;

OPAQUE long leaf(long pages)
{
	touch_pages(pages);
	return kept(0);
}

OPAQUE long left(long escapes)
{
	leaf(100);
	if (escapes)
		longjmp(outside, 1);
	return kept(0);
}

OPAQUE long right(void)
{
	touch_pages(50);
	return kept(leaf(300));
}

OPAQUE long top(const char *mode)
{
	char line[64];

	if (!strcmp(mode, "escape")) {
		if (!setjmp(outside))
			left(1);
		return kept(leaf(400));
	}
	if (!strcmp(mode, "diamond"))
		return kept(left(0) + left(0) + right());
	while (fgets(line, sizeof line, stdin)) {
		leaf(1);
		puts("ok");
		fflush(stdout);
	}
	return 0;
}

OPAQUE long dive(long depth)
{
	return kept(depth > 1 ? dive(depth - 1) : leaf(100));
}

long one(long depth);

OPAQUE long zero(long depth)
{
	return depth > 1 ? kept(zero(depth - 1) + one(depth - 1)) : 0;
}

OPAQUE long one(long depth)
{
	return depth > 1 ? kept(zero(depth - 1) + one(depth - 1)) : 1;
}

static void *diamond(void *unused)
{
	pthread_setname_np(pthread_self(), "climber");
	top("diamond");
	leaf(700);
	return unused;
}

static void *churn(void *unused)
{
	while (!is_over)
		top("diamond");
	return unused;
}

int main(int argc, char **argv)
{
	long number = argc > 2 ? atol(argv[2]) : 0;
	pthread_t threads[8];

	if (argc < 2)
		return 2;
	if (!strcmp(argv[1], "diamond")) {
		for (long i = 0; i < number && i < 8; i++)
			pthread_create(&threads[i], NULL, diamond, NULL);
		for (long i = 0; i < number && i < 8; i++)
			pthread_join(threads[i], NULL);
	} else if (!strcmp(argv[1], "deep")) {
		dive(number);
	} else if (!strcmp(argv[1], "wide")) {
		zero(number);
	} else if (!strcmp(argv[1], "churn")) {
		for (int i = 0; i < 2; i++)
			pthread_create(&threads[i], NULL, churn, NULL);
		top("hold");
		is_over = true;
		for (int i = 0; i < 2; i++)
			pthread_join(threads[i], NULL);
	} else {
		top(argv[1]);
	}
	return 0;
}
