/*
 * Some threads call tick(), and others spend their time in functions that are too short to probe,
 * until the file that is named exists. It prints the calls of tick(). Nobody calls idle().
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "work.h"

#define CALLERS 2

#define SHORT(name, factor)                                                                        \
	OPAQUE long name(long x)                                                                   \
	{                                                                                          \
		for (long i = 0; i < 100; i++)                                                     \
			x = kept(x * (factor) + i);                                                \
		return x;                                                                          \
	}

SHORT(first, 3)
SHORT(second, 5)
SHORT(third, 7)
SHORT(fourth, 9)

static atomic_bool is_over;
static atomic_long ticks;

OPAQUE long idle(long x)
{
	return kept(x) + 2;
}

OPAQUE long tick(long x)
{
	return kept(x) + 1;
}

static void *call(void *unused)
{
	long calls = 0;

	while (!is_over)
		calls = tick(calls);
	ticks += calls;
	return unused;
}

static void *work(void *unused)
{
	for (long x = 0; !is_over;)
		x = kept(fourth(third(second(first(x)))));
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[2 * CALLERS];

	for (int i = 0; i < 2 * CALLERS; i++)
		pthread_create(&threads[i], NULL, i % 2 ? call : work, NULL);
	while (argc > 1 && access(argv[1], F_OK))
		usleep(10000);
	is_over = 1;
	for (int i = 0; i < 2 * CALLERS; i++)
		pthread_join(threads[i], NULL);
	printf("%ld\n", ticks);
	return 0;
}
