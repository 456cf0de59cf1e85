/*
 * usage: busy [THREADS]     (default: 8)
 *
 * Its threads call the mix_*() functions without a pause, check each result, and take signals, half
 * of them on a signal stack. At any fault it says so and aborts. It answers each line of its input:
 *
 *   check         says "ok" once each thread has done more work, and taken every signal sent so far
 *   code          says whether all code in memory is "intact", as in its files, or "probed"
 *   call N        calls tick() N times
 *   park LO HI    has a thread stay in a handler that interrupted it at an address in [LO, HI)
 *   stall         has all threads stay in a handler for a fault at the second step of mix_steps()
 *   resume        lets them return
 *   exit N
 *
 * and those of busy-states.c.
 */
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

#include "busy.h"

#define MAX_THREADS 64
#define SIGNAL_STACK_BYTES (256 << 10)

static struct worker {
	pthread_t thread;
	_Atomic long rounds, sent, taken;
} workers[MAX_THREADS];
static long worker_count;
static _Thread_local struct worker *self;
static _Atomic unsigned long park_start, park_size;
static sem_t parked, resumed;
static long parked_count, *zero;

OPAQUE long tick(long x)
{
	return kept(x) + 1;
}

INLINE unsigned long scramble(unsigned long x)
{
	return (x ^ x >> 29) * 0xbf58476d1ce4e5b9 + 1;
}

OPAQUE unsigned long mix_leaf(unsigned long x)
{
	return scramble(x);
}

OPAQUE unsigned long mix_tail(unsigned long x)
{
	return x & 1 ? mix_leaf(x + 3) : x / 7;
}

OPAQUE unsigned long mix_recursive(unsigned long x, int depth) // NOLINT(misc-no-recursion)
{
	return depth ? kept((long)mix_recursive(mix_leaf(x), depth - 1)) ^ x : x;
}

OPAQUE double mix_real(double a, double b)
{
	return a < b ? a + b : a - b;
}

static void work(unsigned long x)
{
	double a = (double)(x & 0xffff), b = (double)(x >> 48);

	errno = (int)(x & 0xff);
	if (mix_tail(x) != (x & 1 ? scramble(x + 3) : x / 7) ||
	    mix_recursive(x, 2) != (scramble(scramble(x)) ^ scramble(x) ^ x) ||
	    mix_real(a, b) != (a < b ? a + b : a - b) || mix_steps(x, zero) != x + MIX_STEPS_ADDS ||
	    errno != (int)(x & 0xff))
		fail("a wrong result");
}

static void stay(void)
{
	sem_post(&parked);
	while (sem_wait(&resumed))
		;
}

static void take_fault(int number, siginfo_t *info, void *context)
{
	if (number != SIGSEGV || !context || info->si_addr != zero)
		fail("a segmentation fault");
	stay();
}

static void take_signal(int number, siginfo_t *info, void *context)
{
	const mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
#ifdef __x86_64__
	unsigned long pc = machine->gregs[REG_RIP], size = park_size;
#else
	unsigned long pc = machine->pc, size = park_size;
#endif
	int saved = errno;

	if (pc - park_start < size && atomic_compare_exchange_strong(&park_size, &size, 0))
		stay();
	work(pc + number);
	if (info->si_value.sival_int != (int)self->taken++)
		fail("a signal was lost, or came twice");
	errno = saved;
}

static void *keep_working(void *worker)
{
	sigset_t none;

	self = worker;
	if ((self - workers) % 2)
		sigaltstack(&(stack_t){ .ss_sp = malloc(SIGNAL_STACK_BYTES),
					.ss_size = SIGNAL_STACK_BYTES },
			    NULL);
	sigemptyset(&none);
	pthread_sigmask(SIG_SETMASK, &none, NULL);
	for (unsigned long x = self - workers;; x = scramble(x)) {
		work(x);
		atomic_store_explicit(&self->rounds, self->rounds + 1, memory_order_relaxed);
	}
	return NULL;
}

static void *keep_signalling(void *unused)
{
	for (;; usleep(500)) {
		for (struct worker *at = workers; at < workers + worker_count; at++) {
			if (at->sent - at->taken < 2 &&
			    !pthread_sigqueue(at->thread, SIGRTMIN,
					      (union sigval){ .sival_int = (int)at->sent }))
				at->sent++;
		}
	}
	return unused;
}

static void start_workers(void)
{
	sigset_t signals;

	sigaction(SIGRTMIN,
		  &(struct sigaction){ .sa_sigaction = take_signal,
				       .sa_flags = SA_SIGINFO | SA_ONSTACK },
		  NULL);
	sigemptyset(&signals);
	sigaddset(&signals, SIGRTMIN);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	for (long i = 0; i < worker_count; i++)
		pthread_create(&workers[i].thread, NULL, keep_working, &workers[i]);
	if (worker_count)
		start_thread(keep_signalling, NULL);
}

static const char *check(void)
{
	long rounds[MAX_THREADS], sent[MAX_THREADS];

	for (long i = 0; i < worker_count; i++) {
		rounds[i] = workers[i].rounds;
		sent[i] = workers[i].sent;
	}
	for (long i = 0, waits = 0; i < worker_count; i++) {
		while (workers[i].rounds == rounds[i] || workers[i].taken < sent[i]) {
			if (waits++ == 30000)
				return "stuck";
			usleep(1000);
		}
	}
	return "ok";
}

const char *code_state(void)
{
	FILE *maps = fopen("/proc/thread-self/maps", "r");
	const char *state = maps ? "intact" : "unreadable";
	char line[4400], rights[5], path[4097], bytes[4096];
	unsigned long start, end, offset;

	while (maps && fgets(line, sizeof line, maps)) {
		// NOLINTNEXTLINE(cert-err34-c)
		if (sscanf(line, "%lx-%lx %4s %lx %*s %*s %4096s", &start, &end, rights, &offset,
			   path) != 5 ||
		    rights[2] != 'x' || *path != '/')
			continue;
		int fd = open(path, O_RDONLY);

		for (; start < end; start += sizeof bytes, offset += sizeof bytes) {
			ssize_t size = pread(fd, bytes, sizeof bytes, (off_t)offset);

			if (size < 0 || memcmp(bytes, (void *)start, size) != 0)
				state = size < 0 ? "unreadable" : "probed";
		}
		close(fd);
	}
	if (maps)
		fclose(maps);
	return state;
}

static void await_parked(long count)
{
	for (; count--; parked_count++)
		sem_wait(&parked);
}

static void stall(void)
{
	struct sigaction action = { .sa_sigaction = take_fault,
				    .sa_flags = SA_SIGINFO | SA_ONSTACK };

	sigfillset(&action.sa_mask);
	sigaction(SIGSEGV, &action, NULL);
	mprotect(zero, 1, PROT_NONE);
	await_parked(worker_count);
}

static const char *obey(const char *verb, char *argument)
{
	long number = strtol(argument, NULL, 0);

	if (!strcmp(verb, "check"))
		return check();
	if (!strcmp(verb, "code"))
		return code_state();
	if (!strcmp(verb, "call")) {
		while (number--)
			tick(number);
	} else if (!strcmp(verb, "park")) {
		park_start = strtoul(argument, &argument, 0);
		park_size = strtoul(argument, NULL, 0) - park_start;
		await_parked(1);
	} else if (!strcmp(verb, "stall")) {
		stall();
	} else if (!strcmp(verb, "resume")) {
		mprotect(zero, 1, PROT_READ);
		for (; parked_count; parked_count--)
			sem_post(&resumed);
	} else if (!strcmp(verb, "exit")) {
		exit((int)number);
	} else {
		return enter_state(verb, argument);
	}
	return "ok";
}

void *serve(void *greeting)
{
	char line[4096];

	if (greeting)
		puts(greeting);
	while (fgets(line, sizeof line, stdin)) {
		char *verb = strtok(line, " \n"), *argument = strtok(NULL, "\n");
		puts(obey(verb ? verb : "", argument ? argument : (char[]){ "" }));
	}
	exit(ferror(stdin));
}

int main(int argc, char **argv)
{
	worker_count = argc > 1 ? strtol(argv[1], NULL, 10) : 8;
	if (worker_count < 0 || worker_count > MAX_THREADS)
		return 2;
	setlinebuf(stdout);
	sem_init(&parked, 0, 0);
	sem_init(&resumed, 0, 0);
	zero = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	start_workers();
	serve(NULL);
}
