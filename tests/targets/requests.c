/*
 * requests COUNT THREADS [SLOW_EVERY]: each thread calls serve() COUNT times, which calls parse()
 * twice. Every SLOW_EVERYth call also sleeps in stall(), and has a text that a terminal would obey.
 */
#include <pthread.h>
#include <sys/prctl.h>

#include "work.h"

#define STALL_US 300000
#define MAX_THREADS 16

static long count, slow_every;

OPAQUE long parse(long id)
{
	return kept(id) + 1;
}

OPAQUE long stall(long id)
{
	usleep(STALL_US);
	return kept(id);
}

OPAQUE long serve(long id, const char *text)
{
	long result = parse(id) + parse(id);

	return kept(*text == 's' ? stall(result) : result);
}

static void *work(void *unused)
{
	prctl(PR_SET_NAME, "worker \"1\"");
	for (long id = 1; id <= count; id++)
		serve(id, slow_every && id % slow_every == 0 ? "slow\n\033[31m\"\xff" : "quick");
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[MAX_THREADS];
	long thread_count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;

	if (thread_count < 1 || thread_count > MAX_THREADS)
		return 2;
	count = strtol(argv[1], NULL, 10);
	slow_every = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
	for (long i = 0; i < thread_count; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (long i = 0; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
