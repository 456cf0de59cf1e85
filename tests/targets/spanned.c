/* Work between USDT probes and functions, of which page faults tell the size. */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include "work.h"

#define THREADS 4

/* A probe of the provider "shop", with one argument, which fires only if its semaphore is raised.
 */
#define PROBE(name, argument)                                                                      \
	do {                                                                                       \
		if (name##_semaphore)                                                              \
			__asm__ volatile("990: nop\n"                                              \
					 ".pushsection .note.stapsdt, \"?\", \"note\"\n"           \
					 ".balign 4\n.4byte 8, 992f - 991f, 3\n"                   \
					 ".asciz \"stapsdt\"\n"                                    \
					 "991: .8byte 990b, 0, " #name "_semaphore\n"              \
					 ".asciz \"shop\", \"" #name "\", \"-8@%0\"\n"             \
					 "992: .balign 4\n.popsection" ::"r"((long)(argument))     \
					 : "memory");                                              \
	} while (0)

__attribute__((section(".probes"))) volatile unsigned short order__start_semaphore,
	order__done_semaphore;

static jmp_buf failure;

OPAQUE void finish(void)
{
	PROBE(order__done, 0);
}

/* It ends deeper than it begins. */
OPAQUE long order(const char *item, long pages)
{
	PROBE(order__start, item);
	touch_pages(pages);
	if (strcmp(item, "nothing") == 0)
		longjmp(failure, 1);
	if (strcmp(item, "bundle") == 0)
		order("tea", 2);
	finish();
	return kept(pages);
}

static void *customer(void *unused)
{
	for (int i = 0; i < 5; i++) {
		order("tea", 2);
		order("bundle", 7);
	}
	return unused;
}

static void orders(void)
{
	pthread_t threads[THREADS];

	finish();
	if (!setjmp(failure))
		order("nothing", 1);
	order("cake", 3);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, customer, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

OPAQUE long borrow(long which)
{
	touch_pages(1);
	return kept(which);
}

OPAQUE long give_back(long which)
{
	touch_pages(10);
	return kept(-which);
}

static void loans(void)
{
	for (long i = 0; i < 6; i++) {
		borrow(i % 2);
		touch_pages(100);
		give_back(i % 3);
		usleep(1000);
	}
}

/* Only the innermost call that is not left returns. */
OPAQUE long nest(long levels)
{
	if (levels == 2 && setjmp(failure))
		return 0;
	if (!levels)
		longjmp(failure, 1);
	return kept(nest(levels - 1));
}

OPAQUE long descend(long levels)
{
	return levels ? kept(descend(levels - 1)) : 0;
}

static void busy(long ms)
{
	long end_ns = clock_ns(CLOCK_MONOTONIC) + ms * 1000000, count = 0;

	for (; clock_ns(CLOCK_MONOTONIC) < end_ns; count++) {
		spin_ns(1);
		order("tea", 0);
	}
	printf("%ld\n", count);
}

/* Until its input ends, it answers each line with the state of a semaphore. */
static void answer(void)
{
	for (char line[64]; fgets(line, sizeof(line), stdin);) {
		printf("%d\n", order__start_semaphore);
		fflush(stdout);
	}
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "orders") == 0)
			orders();
		else if (strcmp(argv[i], "loans") == 0)
			loans();
		else if (strcmp(argv[i], "nest") == 0)
			nest(3);
		else if (strcmp(argv[i], "answer") == 0)
			answer();
		else if (strcmp(argv[i], "busy") == 0)
			busy(atol(argv[++i]));
		else if (strcmp(argv[i], "descend") == 0)
			descend(99);
		else
			abort();
	}
}
