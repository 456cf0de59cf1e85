/* Runs the regions that its first argument names, then displays the counters. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <pmbpf/cycle_counter.h>

#include "spin.h"

#define KEPT __attribute__((noinline))
#define THREADS 8

void twin(void);

static const char *argument;
static atomic_int signals;

KEPT void leaf(void)
{
	spin(1000);
}

static inline __attribute__((always_inline)) void inlined(void)
{
	CYCLE_COUNTER_TIC();
	leaf();
	CYCLE_COUNTER_TOC();
}

KEPT void parent(void)
{
	CYCLE_COUNTER_TIC(outer);
	inlined();
	inlined();
	CYCLE_COUNTER_TIC(inner);
	leaf();
	CYCLE_COUNTER_TOC(inner);
	CYCLE_COUNTER_TOC(outer);
}

static void nested(void)
{
	for (int i = 0; i < 100; i++)
		parent();
}

KEPT void descend(int depth)
{
	CYCLE_COUNTER_TIC();
	if (depth > 1)
		descend(depth - 1);
	CYCLE_COUNTER_TOC();
}

static void recursive(void)
{
	descend((int)strtol(argument, NULL, 10));
}

KEPT void closer(void)
{
	CYCLE_COUNTER_TOC(split);
}

static void split(void)
{
	for (int i = 0; i < 10; i++) {
		CYCLE_COUNTER_TIC(split);
		closer();
	}
}

static void *step(void *count)
{
	for (size_t i = 0; i < (size_t)count; i++) {
		CYCLE_COUNTER_TIC(step);
		CYCLE_COUNTER_TOC(step);
	}
	return NULL;
}

static void threads(void)
{
	pthread_t all[THREADS];

	for (int wave = 0; wave < 2; wave++) {
		for (int i = 0; i < THREADS; i++)
			pthread_create(&all[i], NULL, step, (void *)10000);
		display_cycle_counters();
		for (int i = 0; i < THREADS; i++)
			pthread_join(all[i], NULL);
	}
}

static void twins(void)
{
	step((void *)3);
	twin();
}

static void switched(void)
{
	step((void *)2);
	CYCLE_COUNTER_DOWN(step);
	step((void *)100);
	twin();
	parent();
	CYCLE_COUNTER_UP(step);
	step((void *)3);

	CYCLE_COUNTER_TIC(whole);
	CYCLE_COUNTER_TIC(paused);
	CYCLE_COUNTER_DOWN(paused);
	CYCLE_COUNTER_TIC(gap);
	spin(1000000);
	CYCLE_COUNTER_TOC(gap);
	CYCLE_COUNTER_UP(paused);
	CYCLE_COUNTER_TOC(paused);
	CYCLE_COUNTER_TOC(whole);
}

static void *abandon(void *unused)
{
	CYCLE_COUNTER_TIC(abandoned);
	return unused;
}

static void unbalanced(void)
{
	pthread_t thread;

	closer();
	CYCLE_COUNTER_TIC(around);
	closer();
	abandon(NULL);
	CYCLE_COUNTER_TOC(around);
	pthread_create(&thread, NULL, abandon, NULL);
	pthread_join(thread, NULL);
	abandon(NULL);
}

static void on_alarm(int number)
{
	(void)number;
	CYCLE_COUNTER_TIC(handler);
	display_cycle_counters();
	CYCLE_COUNTER_TOC(handler);
	if (++signals < 200)
		setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 200 }, NULL);
}

/* The signals land in the macros and in malloc(). */
static void signalled(void)
{
	size_t calls = 0;

	signal(SIGALRM, on_alarm);
	CYCLE_COUNTER_TIC(forever);
	for (raise(SIGALRM); signals < 200; calls++) {
		void *volatile memory = malloc(2000);

		step((void *)1);
		free(memory);
	}
	printf("%zu\n", calls);
}

static void forked(void)
{
	step((void *)5);
	CYCLE_COUNTER_TIC(across);
	pid_t child = fork();
	step((void *)(size_t)(child ? 2 : 3));
	CYCLE_COUNTER_TOC(across);
	if (!child)
		exit(0);
	wait(NULL);
	printf("%d\n", child);
}

static void *use_plugin(void *unused)
{
	void *plugin = dlopen(argument, RTLD_NOW);

	((void (*)(void))dlsym(plugin, "plugged"))();
	dlclose(plugin);
	return unused;
}

/* Each thread ends after the plugin has gone. */
static void plugin(void)
{
	for (int i = 0; i < 2; i++) {
		pthread_t thread;

		pthread_create(&thread, NULL, use_plugin, NULL);
		pthread_join(thread, NULL);
	}
}

static void growing(void)
{
	for (unsigned long rounds = 1000; rounds <= 1000000; rounds *= 10) {
		CYCLE_COUNTER_TIC(loop);
		spin(rounds);
		CYCLE_COUNTER_TOC(loop);
	}
}

static void pages(void)
{
	size_t size = 1000UL * getpagesize();
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, size, MADV_NOHUGEPAGE);
	CYCLE_COUNTER_TIC(touch);
	for (size_t at = 0; at < size; at += getpagesize())
		((volatile char *)memory)[at] = 1;
	CYCLE_COUNTER_TOC(touch);
	if (chdir("/") != 0)
		exit(1);
}

/* Answers each line, as tests/targets/obey.c does to "call N". */
static void serve(void)
{
	for (char line[64]; fgets(line, sizeof(line), stdin); fflush(stdout)) {
		for (long i = strtol(line + strlen("call"), NULL, 10); i > 0; i--)
			parent();
		puts("ok");
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
		{ "nested", nested },         { "recursive", recursive }, { "split", split },
		{ "threads", threads },       { "twins", twins },         { "switched", switched },
		{ "unbalanced", unbalanced }, { "signalled", signalled }, { "forked", forked },
		{ "plugin", plugin },         { "growing", growing },     { "pages", pages },
		{ "serve", serve },
	};

	argument = argv[argc - 1];
	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (strcmp(argv[1], modes[i].name) != 0)
			continue;
		modes[i].run();
		errno = EDOM;
		CYCLE_COUNTER_DOWN(unused);
		display_cycle_counters();
		return errno != EDOM;
	}
	return 2;
}
