/*
 * Spends CPU time on known paths. Each pair of arguments, or else each line of input, is a command
 * and a number: milliseconds, unless its function says otherwise. A line is answered with "ok".
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "work.h"

#define MS 1000000L
#define ITEMS 512
#define THREADS 3
/* Keeps the call before it from becoming a jump. */
#define STAY() __asm__ volatile("")
#define FOR_MS(ms) for (long end = cpu_ns() + (ms)*MS; cpu_ns() < end;)

static volatile long sink;
static int items[ITEMS];

INLINE long cpu_ns(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

OPAQUE_STATIC void burn(long ms)
{
	FOR_MS(ms)
	{
		for (int i = 0; i < 100000; i++)
			sink += i;
	}
}

OPAQUE_STATIC int compare(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

OPAQUE_STATIC void visit(const void *node, VISIT order, int depth)
{
	sink += (long)node + order + depth;
}

OPAQUE_STATIC void sorts(long ms)
{
	FOR_MS(ms)
	{
		for (int i = 0; i < ITEMS; i++)
			items[i] = i * 7919 % ITEMS;
		qsort(items, ITEMS, sizeof(*items), compare);
	}
}

OPAQUE_STATIC void walks(long ms)
{
	static void *root;

	for (int i = root ? ITEMS : 0; i < ITEMS; i++)
		tsearch(&items[i], &root, compare);
	FOR_MS(ms)
	{
		for (int i = 0; i < 20; i++)
			twalk(root, visit);
	}
}

OPAQUE_STATIC void formats(long ms)
{
	char text[64];

	FOR_MS(ms)
	{
		for (int i = 0; i < 100; i++)
			sink += snprintf(text, sizeof(text), "%g", i / 7.0);
	}
}

/* Prints the CPU time that each path took. */
OPAQUE_STATIC void split(long ms)
{
	void (*const paths[])(long) = { sorts, walks, formats };
	const long shares[] = { 6, 3, 1 }, rounds = 5;
	long used[3] = { 0 };

	for (long turn = 0; turn < 3 * rounds; turn++) {
		long start = cpu_ns();

		paths[turn % 3](ms * shares[turn % 3] / 10 / rounds);
		used[turn % 3] += cpu_ns() - start;
	}
	printf("{\"sorts\": %ld, \"walks\": %ld, \"formats\": %ld}\n", used[0], used[1], used[2]);
}

OPAQUE_STATIC void reads(long ms)
{
	static char buffer[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);

	FOR_MS(ms)
	{
		sink += read(fd, buffer, sizeof(buffer));
	}
	close(fd);
}

OPAQUE_STATIC void faults(long ms)
{
	FOR_MS(ms)
	{
		touch_pages(256);
	}
}

OPAQUE_STATIC void clocks(long ms)
{
	FOR_MS(ms)
	{
		for (int i = 0; i < 5000; i++)
			sink += clock_ns(CLOCK_MONOTONIC);
	}
}

/* Goes that many KiB down. */
OPAQUE_STATIC void descend(long kib) // NOLINT(misc-no-recursion)
{
	volatile char room[1000];

	room[0] = 0;
	if (kib > 1)
		descend(kib - 1);
	else
		burn(200);
	sink += room[0];
}

OPAQUE_STATIC void on_signal(int number)
{
	burn(sink);
	sink = number;
}

OPAQUE_STATIC void signals(long ms)
{
	signal(SIGUSR1, on_signal);
	sink = ms;
	raise(SIGUSR1);
	STAY();
}

OPAQUE_STATIC void *in_thread(void *ms)
{
	pthread_setname_np(pthread_self(), "worker");
	burn((long)ms);
	return NULL;
}

OPAQUE_STATIC void threads(long ms)
{
	pthread_t started[THREADS];

	for (int i = 0; i < THREADS; i++)
		pthread_create(&started[i], NULL, in_thread, (void *)ms);
	for (int i = 0; i < THREADS; i++)
		pthread_join(started[i], NULL);
}

/* That many threads, one after another. */
OPAQUE_STATIC void churn(long count)
{
	for (pthread_t thread; count-- > 0;) {
		pthread_create(&thread, NULL, in_thread, (void *)1);
		pthread_join(thread, NULL);
	}
}

static void *stays_idle(void *unused)
{
	pause();
	return unused;
}

/* Leaves that many threads behind. */
OPAQUE_STATIC void idlers(long count)
{
	for (pthread_t thread; count-- > 0;)
		pthread_create(&thread, NULL, stays_idle, NULL);
}

OPAQUE_STATIC void forks(long ms)
{
	if (fork() == 0) {
		burn(ms);
		_exit(0);
	}
	wait(NULL);
	STAY();
}

static int gate[2];

OPAQUE_STATIC void descendant(void)
{
	burn(150);
	STAY();
}

/*
 * Leaves that many generations behind, each in a session of its own. They work once this process
 * `releases` them, or ends.
 */
OPAQUE_STATIC void breeds(long generations)
{
	int ready[2];
	char byte;

	if (pipe(gate) || pipe(ready))
		abort();
	bool is_descendant = fork() == 0;

	while (is_descendant && setsid() > 0 && --generations > 0 && fork() == 0)
		continue;
	close(ready[1]);
	if (!is_descendant) {
		sink += read(ready[0], &byte, 1);
		return;
	}
	close(gate[1]);
	sink += read(gate[0], &byte, 1);
	descendant();
	wait(NULL);
	_exit(0);
}

static void releases(long unused)
{
	(void)unused;
	close(gate[1]);
	while (wait(NULL) > 0)
		continue;
}

/* Leaves that many children that have ended, and have not been waited for. */
static void zombies(long count)
{
	for (siginfo_t info; count-- > 0;) {
		int pid = fork();

		if (pid == 0)
			_exit(0);
		waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT);
	}
}

/* That many times, it starts a child and ends at once. The last child goes on with the commands. */
static void relays(long count)
{
	while (count-- > 0) {
		if (fork())
			_exit(0);
	}
}

static volatile sig_atomic_t heard_count;

static void hear(int number)
{
	(void)number;
	heard_count++;
}

/* Counts the signal of that number from now on. */
static void listens(long number)
{
	signal((int)number, hear);
}

/* Prints the count, after waiting for more. */
static void heard(long ms)
{
	for (long end = clock_ns(CLOCK_MONOTONIC) + ms * MS; clock_ns(CLOCK_MONOTONIC) < end;)
		usleep(1000);
	printf("%d ", heard_count);
}

static void regroups(long unused)
{
	(void)unused;
	setpgid(0, 0);
}

/* The second library gets the addresses of the first. */
OPAQUE_STATIC void plugins(long ms)
{
	static const char *const names[][2] = { { "./first.so", "first" },
						{ "./second.so", "second" } };

	for (int i = 0; i < 2; i++) {
		void *library = dlopen(names[i][0], RTLD_NOW);
		void (*work)(long) = library ? (void (*)(long))dlsym(library, names[i][1]) : NULL;

		if (!work)
			abort();
		work(ms * MS);
		dlclose(library);
	}
}

OPAQUE_STATIC void counts(void)
{
	for (int i = 0; i < 100000; i++)
		sink += i;
}

/* Generated code that keeps a frame pointer, and calls its argument. */
OPAQUE_STATIC void generates(long ms)
{
#ifdef __x86_64__
	static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#else
	static const unsigned code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd,
					 0xd65f03c0 };
#endif
	char *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	memcpy(page, code, sizeof(code));
	mprotect(page, sizeof(code), PROT_READ | PROT_EXEC);
	__builtin___clear_cache(page, page + sizeof(code));
	FOR_MS(ms)
	{
		((void (*)(void (*)(void)))page)(counts);
	}
}

OPAQUE_STATIC void brief(void)
{
	sink++;
}

OPAQUE_STATIC void often(long ms)
{
	FOR_MS(ms)
	{
		for (int i = 0; i < 200; i++)
			brief();
	}
}

OPAQUE_STATIC void nested(long ms)
{
	burn(ms);
	STAY();
}

#define COMMAND(function)                                                                          \
	{                                                                                          \
#function, function                                                                \
	}

INLINE void obey(const char *name, long number)
{
	static const struct {
		const char *name;
		void (*run)(long);
	} commands[] = {
		COMMAND(burn),     COMMAND(split),     COMMAND(reads),   COMMAND(faults),
		COMMAND(clocks),   COMMAND(descend),   COMMAND(signals), COMMAND(threads),
		COMMAND(churn),    COMMAND(idlers),    COMMAND(forks),   COMMAND(plugins),
		COMMAND(nested),   COMMAND(generates), COMMAND(often),   COMMAND(breeds),
		COMMAND(releases), COMMAND(zombies),   COMMAND(relays),  COMMAND(listens),
		COMMAND(heard),    COMMAND(regroups),
	};

	for (size_t i = 0; i < sizeof(commands) / sizeof(*commands); i++) {
		if (strcmp(commands[i].name, name) == 0)
			commands[i].run(number);
	}
}

int main(int argc, char **argv)
{
	char line[64];

	for (int i = 1; i + 1 < argc; i += 2)
		obey(argv[i], strtol(argv[i + 1], NULL, 10));
	while (argc == 1 && fgets(line, sizeof(line), stdin)) {
		char *number = strchrnul(line, ' ');
		long value = strtol(number, NULL, 10);

		*number = '\0';
		obey(line, value);
		puts("ok");
		fflush(stdout);
	}
	return 0;
}
