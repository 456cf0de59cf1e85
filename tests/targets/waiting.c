/*
 * Threads that wait in known places.
 *
 *   waiting shares MS        three threads wait 50%, 30% and 20% of MS: on a lock, a pipe, a sleep
 *   waiting turns US ROUNDS  one thread does all three by turns, in rounds of about US
 *   waiting rare ROUNDS      one wait in 500 is long, and its stack looks much like the others'
 *   waiting crowd COUNT MS   that many threads wake again and again
 *   waiting rivals MS        two threads each need that much of the same CPU
 *   waiting execs MS         a second thread runs `waiting shares MS` in its place
 *   waiting disguised MS     waits that long in vfork(), and then on a futex as a JVM sleeps
 *   waiting stuck            prints "ok" once no thread will ever wake again
 *
 * At the end it prints, as JSON, how long the threads' own clocks found them off the CPU.
 */
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "work.h"

#define RARE_ONE_IN 500
#define RARE_NS 2000000

enum {
	LOCK,
	PIPE,
	SLEEP,
	PLACES
};

static sem_t lock, requests;
static int ends[2];
static long off_cpu_ns[PLACES], wanted_ns[PLACES], rounds;
static pthread_mutex_t mutexes[2] = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER };
static pthread_barrier_t barrier;

INLINE long off_cpu_clock_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC) - clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

INLINE void sleep_ns(long ns)
{
	nanosleep(&(struct timespec){ ns / 1000000000, ns % 1000000000 }, NULL);
}

#define TIMED(place, statements)                                                                   \
	do {                                                                                       \
		long start_ns = off_cpu_clock_ns();                                                \
		statements;                                                                        \
		__atomic_fetch_add(&off_cpu_ns[place], off_cpu_clock_ns() - start_ns,              \
				   __ATOMIC_RELAXED);                                              \
	} while (0)

OPAQUE void *on_lock(void *unused)
{
	TIMED(LOCK, sem_post(&requests); sem_wait(&lock));
	return unused;
}

OPAQUE void *on_pipe(void *unused)
{
	char byte;

	TIMED(PIPE, sem_post(&requests); if (read(ends[0], &byte, 1) != 1) abort());
	return unused;
}

OPAQUE void *on_sleep(void *unused)
{
	TIMED(SLEEP, sleep_ns(wanted_ns[SLEEP]));
	return unused;
}

static void fill_pipe(void)
{
	if (write(ends[1], "", 1) != 1)
		abort();
}

static pthread_t start(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, argument))
		abort();
	return thread;
}

static void divide(long ns)
{
	wanted_ns[LOCK] = ns * 5 / 10;
	wanted_ns[PIPE] = ns * 3 / 10;
	wanted_ns[SLEEP] = ns * 2 / 10;
}

OPAQUE void shares(void)
{
	pthread_t threads[] = { start(on_lock, NULL), start(on_pipe, NULL), start(on_sleep, NULL) };

	sem_wait(&requests);
	sem_wait(&requests);
	sleep_ns(wanted_ns[PIPE]);
	fill_pipe();
	sleep_ns(wanted_ns[LOCK] - wanted_ns[PIPE]);
	sem_post(&lock);
	for (int i = 0; i < PLACES; i++)
		pthread_join(threads[i], NULL);
}

OPAQUE void *serve_turns(void *unused)
{
	for (long i = 0; i < rounds; i++) {
		sem_wait(&requests);
		sleep_ns(wanted_ns[LOCK]);
		sem_post(&lock);
		sem_wait(&requests);
		sleep_ns(wanted_ns[PIPE]);
		fill_pipe();
	}
	return unused;
}

OPAQUE void turns(void)
{
	pthread_t server = start(serve_turns, NULL);

	for (long i = 0; i < rounds; i++) {
		on_lock(NULL);
		on_pipe(NULL);
		on_sleep(NULL);
	}
	pthread_join(server, NULL);
}

OPAQUE void *serve_rare(void *unused)
{
	for (long i = 1; i <= rounds; i++) {
		sem_wait(&requests);
		if (i % RARE_ONE_IN)
			sem_post(&lock);
		else
			sleep_ns(RARE_NS), fill_pipe();
	}
	return unused;
}

OPAQUE void rare(void)
{
	pthread_t server = start(serve_rare, NULL);

	for (long i = 1; i <= rounds; i++)
		(i % RARE_ONE_IN ? on_lock : on_pipe)(NULL);
	pthread_join(server, NULL);
}

OPAQUE void *in_crowd(void *end_ns)
{
	while (clock_ns(CLOCK_MONOTONIC) < (long)end_ns)
		on_sleep(NULL);
	return NULL;
}

OPAQUE void crowd(long count, long ns)
{
	pthread_t *threads = calloc(count, sizeof(*threads));
	long end_ns = clock_ns(CLOCK_MONOTONIC) + ns;

	for (long i = 0; i < count; i++)
		threads[i] = start(in_crowd, (void *)end_ns);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
}

OPAQUE void *competes(void *ns)
{
	spin_ns((long)ns);
	return NULL;
}

OPAQUE void rivals(long ns)
{
	move_to_cpu(0);
	pthread_t rival = start(competes, (void *)ns);

	competes((void *)ns);
	pthread_join(rival, NULL);
}

OPAQUE void *execs(void *ms)
{
	execl("/proc/self/exe", "waiting", "shares", ms, NULL);
	abort();
}

OPAQUE void *deadlocks(void *first)
{
	pthread_mutex_lock(&mutexes[(long)first]);
	pthread_barrier_wait(&barrier);
	pthread_mutex_lock(&mutexes[!first]);
	abort();
}

OPAQUE void *polls(void *unused)
{
	int pair[2];

	socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
	pthread_barrier_wait(&barrier);
	poll(&(struct pollfd){ pair[0], POLLIN, 0 }, 1, -1);
	return (void *)kept((long)unused);
}

OPAQUE void on_signal(int number)
{
	pthread_barrier_wait(&barrier);
	pause();
	kept(number);
}

OPAQUE void *raises(void *unused)
{
	const size_t size = 65536;

	sigaltstack(&(stack_t){ .ss_sp = malloc(size), .ss_size = size }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
	return (void *)kept((long)unused);
}

OPAQUE void stuck(void)
{
	pthread_barrier_init(&barrier, NULL, 5);
	start(deadlocks, (void *)0);
	start(deadlocks, (void *)1);
	start(polls, NULL);
	start(raises, NULL);
	pthread_barrier_wait(&barrier);
	puts("ok");
	fflush(stdout);
	on_pipe(NULL);
	abort();
}

OPAQUE void in_vfork(long ns)
{
	// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
	if (vfork() == 0)
		_exit(usleep(ns / 1000));
	// NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
}

OPAQUE int JVM_Sleep(long ns)
{
	long end_ns = clock_ns(CLOCK_REALTIME) + ns;

	return kept(sem_timedwait(&lock,
				  &(struct timespec){ end_ns / 1000000000, end_ns % 1000000000 }));
}

int main(int count, char **words)
{
	const char *mode = count > 1 ? words[1] : "";
	long first = count > 2 ? atol(words[2]) : 0, second = count > 3 ? atol(words[3]) : 0;

	if (pipe(ends) || sem_init(&lock, 0, 0) || sem_init(&requests, 0, 0))
		abort();
	prctl(PR_SET_TIMERSLACK, 1);
	if (strcmp(mode, "shares") == 0) {
		divide(first * 1000000);
		shares();
	} else if (strcmp(mode, "turns") == 0) {
		divide(first * 1000);
		rounds = second;
		turns();
	} else if (strcmp(mode, "rare") == 0) {
		rounds = first;
		rare();
	} else if (strcmp(mode, "crowd") == 0 && first > 0) {
		wanted_ns[SLEEP] = RARE_NS;
		crowd(first, second * 1000000);
	} else if (strcmp(mode, "rivals") == 0) {
		rivals(first * 1000000);
	} else if (strcmp(mode, "execs") == 0) {
		pthread_join(start(execs, words[2]), NULL);
	} else if (strcmp(mode, "disguised") == 0) {
		in_vfork(first * 1000000);
		JVM_Sleep(first * 1000000);
	} else if (strcmp(mode, "stuck") == 0) {
		stuck();
	} else {
		return 2;
	}
	printf("{\"on_lock\":%ld,\"on_pipe\":%ld,\"on_sleep\":%ld}\n", off_cpu_ns[LOCK],
	       off_cpu_ns[PIPE], off_cpu_ns[SLEEP]);
	return 0;
}
