/* Known call paths in two threads, each with a known number of page faults. */
#include <pthread.h>

#include "work.h"

OPAQUE long leaf(long pages)
{
	touch_pages(pages);
	return pages;
}

OPAQUE long descend(int depth)
{
	volatile long result = depth ? descend(depth - 1) : leaf(100);

	return result;
}

OPAQUE long left(void)
{
	return leaf(200) + leaf(200) + leaf(200);
}

OPAQUE long right(void)
{
	touch_pages(50);
	return descend(2) + 1;
}

static void *run_right(void *unused)
{
	pthread_setname_np(pthread_self(), "second");
	right();
	return unused;
}

/* With an argument, it also spins, in and outside the C library. */
int main(int argc, char **argv)
{
	pthread_t second;

	(void)argv;
	left();
	if (pthread_create(&second, NULL, run_right, NULL) || pthread_join(second, NULL))
		return 1;
	if (argc > 1)
		spin_ns(200000000);
	return 0;
}
