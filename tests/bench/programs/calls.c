/*
 * calls FUNCTION CALLS THREADS [VALUES]: each thread, on a CPU of its own, calls a function of
 * shapes.S that many times. FUNCTION `many` takes the thousand numbered ones in turn. The argument
 * counts up, modulo VALUES, a power of two. Result: time per call.
 */
#include <pthread.h>
#include <sched.h>
#include <string.h>

#include "bench.h"

#define MANY 1000

typedef long shape(long value);

shape starts_push, starts_endbr, starts_branch, starts_mov;
extern shape *const thousand_functions[MANY];

struct worker {
	pthread_t thread;
	shape *function; /* NULL for the thousand */
	long calls, mask;
	pthread_barrier_t *start;
	double elapsed_ns;
};

static shape *find_shape(const char *name)
{
	static const struct {
		const char *name;
		shape *function;
	} shapes[] = {
		{ "starts_push", starts_push },
		{ "starts_endbr", starts_endbr },
		{ "starts_branch", starts_branch },
		{ "starts_mov", starts_mov },
		{ "many", NULL },
	};

	for (size_t i = 0; i < sizeof(shapes) / sizeof(shapes[0]); i++) {
		if (strcmp(shapes[i].name, name) == 0)
			return shapes[i].function;
	}
	fprintf(stderr, "no function %s\n", name);
	exit(2);
}

static void *work(void *argument)
{
	struct worker *worker = argument;

	pthread_barrier_wait(worker->start);

	double start_ns = now_ns();

	for (long done = 0; done < worker->calls; done++)
		(worker->function ? worker->function
				  : thousand_functions[done % MANY])(done & worker->mask);
	worker->elapsed_ns = now_ns() - start_ns;
	return NULL;
}

/* Returns the CPU that it chose: the first allowed one after `previous_cpu`. */
static int start_pinned(struct worker *worker, int previous_cpu)
{
	pthread_attr_t attributes;
	cpu_set_t cpus;
	int cpu = previous_cpu;

	sched_getaffinity(0, sizeof(cpus), &cpus);
	do
		cpu = (cpu + 1) % CPU_SETSIZE;
	while (!CPU_ISSET(cpu, &cpus));
	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	pthread_attr_init(&attributes);
	pthread_attr_setaffinity_np(&attributes, sizeof(cpus), &cpus);
	if (pthread_create(&worker->thread, &attributes, work, worker) != 0)
		abort();
	pthread_attr_destroy(&attributes);
	return cpu;
}

int main(int argc, char **argv)
{
	long calls = number_argument(argc, argv, 2), threads = number_argument(argc, argv, 3);
	long mask = argc > 4 ? number_argument(argc, argv, 4) - 1 : -1;
	shape *function = find_shape(argv[1]);
	struct worker *workers = calloc((size_t)threads, sizeof(*workers));
	pthread_barrier_t start;
	double elapsed_ns = 0;
	int cpu = -1;

	if (!workers)
		abort();
	pthread_barrier_init(&start, NULL, (unsigned)threads);
	bench_begin();
	for (long i = 0; i < threads; i++) {
		workers[i] = (struct worker){
			.function = function, .calls = calls, .mask = mask, .start = &start
		};
		cpu = start_pinned(&workers[i], cpu);
	}
	for (long i = 0; i < threads; i++) {
		pthread_join(workers[i].thread, NULL);
		elapsed_ns += workers[i].elapsed_ns;
	}
	bench_end(elapsed_ns / (double)(threads * calls));
	free(workers);
	return 0;
}
