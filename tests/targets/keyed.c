/* Calls whose arguments and results are known by construction. Its argument names what it does. */
#include <glob.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include "work.h"

#define THREADS 8
#define FAR (1 << 20)

#define FUNCTION(name, code)                                                                       \
	__asm__(".pushsection .text\n.balign 16\n.globl " #name "\n.type " #name                   \
		", %function\n" #name ":\n.cfi_startproc\n" code "\n.cfi_endproc\n.size " #name    \
		", .-" #name "\n.popsection")

long turn;
/* Each begins with an instruction that is stepped, and then has one that the kernel emulates. */
void spares(long), overwrites(long), advances(void);
/* It overwrites its callee's result before an instruction that is emulated. */
void discards(long);

#ifdef __aarch64__
#define EMULATED "adr x9, .\n nop\n ret"
FUNCTION(spares, "mov x10, #7\n" EMULATED);
FUNCTION(overwrites, "movk x0, #7\n" EMULATED);
FUNCTION(advances, "adrp x10, turn\n ldr x11, [x10, :lo12:turn]\n add x11, x11, #1\n"
		   "str x11, [x10, :lo12:turn]\n" EMULATED);
FUNCTION(discards, "stp x29, x30, [sp, #-16]!\n.cfi_def_cfa_offset 16\n bl sign\n mov x0, #7\n"
		   "adr x9, .\n ldp x29, x30, [sp], #16\n.cfi_def_cfa_offset 0\n ret");
#else
#define EMULATED "push %rbx\n pop %rbx\n mov $0, %eax\n ret"
FUNCTION(spares, "mov $7, %r10d\n" EMULATED);
FUNCTION(overwrites, "mov $7, %edi\n" EMULATED);
FUNCTION(advances, "incq turn(%rip)\n" EMULATED);
FUNCTION(discards, "push %rbx\n.cfi_def_cfa_offset 16\n call sign\n mov $7, %eax\n nop\n"
		   "pop %rbx\n.cfi_def_cfa_offset 8\n ret");
#endif

OPAQUE long plain(long number)
{
	return kept(number);
}

OPAQUE long eighth(long a, long b, long c, long d, long e, long f, long g, long h)
{
	return kept(a + b + c + d + e + f + g + h);
}

OPAQUE long descend(long levels)
{
	return levels ? kept(descend(levels - 1)) : 0;
}

static void *count(void *unused)
{
	for (long i = 0; i < 100; i++) {
		plain(i);
		spares(i % 2);
		overwrites(i % 4);
		eighth(0, 0, 0, 0, 0, 0, 0, i % 5 - 2);
	}
	descend(30);
	return unused;
}

static void numbers(void)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, count, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	for (int i = 0; i < 3; i++)
		advances();
}

/* None of these reads its text. */
OPAQUE long named(const char *name)
{
	return kept(name != NULL);
}

OPAQUE long matched(const char *name)
{
	return kept(name != NULL);
}

OPAQUE const char *echo(const char *name)
{
	return (const char *)kept((long)name);
}

OPAQUE long erases(char *name)
{
	return kept(name[0] = 0);
}

/* A text that lies on two pages of a file, neither of which the process has touched. */
static const char *untouched(const char *text)
{
	int fd = memfd_create("text", 0);

	if (pwrite(fd, text, strlen(text) + 1, FAR - 3) < 0)
		abort();
	return (char *)mmap(NULL, 2 * FAR, PROT_READ, MAP_PRIVATE, fd, 0) + FAR - 3;
}

OPAQUE long sized(const char *text, int length)
{
	return kept(*text + length);
}

static void texts(void)
{
	const char *const queries[] = { "select 1", "select 2", "insert", "a select" };
	char *forbidden = mmap(NULL, FAR, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char text[301] = "secret";

	erases(text);
	sized("ab\0beyond", -1);
	sized("ab\0beyond", 4);
	sized("\xff", 1);
	sized("\\xff", 4);
	for (int i = 0; i < 8; i++)
		matched(queries[i % 4]);
	named(untouched("never touched"));
	echo(untouched("never touched"));
	named(NULL);
	named(forbidden);
	named((const char *)8);
	named("");
	for (int length = 255; length <= 300; length += 15) {
		memset(text, 'x', length);
		named(text);
	}
}

OPAQUE int sign(long number)
{
	return (int)kept((number > 0) - (number < 0));
}

OPAQUE int relay(long number)
{
	return sign(number - 1);
}

static jmp_buf escape;

OPAQUE long may_jump(long number)
{
	if (number % 3 == 2)
		longjmp(escape, 1);
	return kept(number % 3);
}

static void results(void)
{
	for (volatile long i = -2; i < 4; i++) {
		discards(i);
		kept(relay(i));
		if (!setjmp(escape))
			kept(may_jump(i + 2));
	}
}

OPAQUE long leaf(void)
{
	return kept(0);
}

OPAQUE long middle(long ms)
{
	usleep(ms * 1000);
	return kept(leaf() + ms);
}

OPAQUE long jumps(long ms)
{
	return middle(ms);
}

OPAQUE long top(void)
{
	return kept(middle(10) + middle(20) + jumps(10) + jumps(20));
}

/* What the kernel says that the parent's BPF maps take. */
static long map_bytes(void)
{
	char line[256];
	long sum = 0, bytes;
	glob_t found;

	snprintf(line, sizeof(line), "/proc/%d/fdinfo/*", getppid());
	if (glob(line, 0, NULL, &found))
		abort();
	for (size_t i = 0; i < found.gl_pathc; i++) {
		FILE *file = fopen(found.gl_pathv[i], "r");

		while (file && fgets(line, sizeof(line), file))
			sum += sscanf(line, "memlock: %ld", &bytes) == 1 ? bytes : 0;
		if (file)
			fclose(file);
	}
	return sum;
}

static void distinct(long calls)
{
	long before = map_bytes();

	for (long i = 0; i < calls; i++)
		spares(i);
	printf("%ld\n", map_bytes() - before);
}

/* Each line has a range of arguments to call with. */
static void obey(void)
{
	for (long first, end; scanf("%ld %ld", &first, &end) == 2; fflush(stdout)) {
		while (first < end)
			spares(first++);
		puts("ok");
	}
}

OPAQUE long naps(long ms, const char *label)
{
	return kept(usleep(ms * 1000) + ms + !label);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "numbers") == 0)
			numbers();
		else if (strcmp(argv[i], "texts") == 0)
			texts();
		else if (strcmp(argv[i], "results") == 0)
			results();
		else if (strcmp(argv[i], "tree") == 0)
			top();
		else if (strcmp(argv[i], "distinct") == 0)
			distinct(atol(argv[++i]));
		else if (strcmp(argv[i], "obey") == 0)
			obey();
		else if (strcmp(argv[i], "naps") == 0)
			kept(naps(60, "long") + naps(70, "left out") + plain(0));
		else
			abort();
	}
}
