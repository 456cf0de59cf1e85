/*
 * Reads or moves its own code, as -D says, and then calls inside() and outside() 100 times each.
 * Only inside() lies in that code. With an argument, it waits for a line before the calls.
 *
 *   CHECK_AT_START, CHECK_IN_MAIN   prints a checksum, from a constructor or from main()
 *   REMAP, MAP_OVER                 puts a copy in its place, in either of the two usual ways
 *   MOVE_IF_ASKED                   the same, at a place that it computes, if MOVE is set
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "case.h"

#define PAGE 4096

extern unsigned char __start_mirrored[], __stop_mirrored[];

OPAQUE __attribute__((section("mirrored"), aligned(PAGE))) long inside(long x)
{
	volatile long sum = x;

	for (int i = 0; i < 10; i++)
		sum += i;
	return sum;
}
__asm__(".pushsection mirrored,\"ax\"\n.subsection 1\n.balign 4096\n.popsection");

OPAQUE long outside(long x)
{
	volatile long sum = x;

	return sum + 1;
}

#ifdef CHECK_AT_START
__attribute__((constructor))
#endif
#if defined CHECK_AT_START || defined CHECK_IN_MAIN
OPAQUE void
check(void)
{
	unsigned sum = 0;

	for (const unsigned char *at = __start_mirrored; at < __stop_mirrored; at++)
		sum = sum * 31 + *at;
	printf("%u\n", sum);
}
#endif

#if defined MAP_OVER || defined MOVE_IF_ASKED
OPAQUE void map_over(unsigned char *code)
{
	static unsigned char copy[PAGE];
	volatile size_t size = PAGE;

	memcpy(copy, code, size);
	if (mmap(code, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		 0) == MAP_FAILED)
		exit(2);
	memcpy(code, copy, size);
	mprotect(code, PAGE, PROT_READ | PROT_EXEC);
}
#endif

static void look_at_code(void)
{
#if defined CHECK_IN_MAIN
	check();
#elif defined REMAP
	void *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(copy, __start_mirrored, PAGE);
	mprotect(copy, PAGE, PROT_READ | PROT_EXEC);
	if (mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, __start_mirrored) == MAP_FAILED)
		exit(2);
#elif defined MAP_OVER
	map_over(__start_mirrored);
#elif defined MOVE_IF_ASKED
	void (*volatile move)(unsigned char *) = map_over;

	if (getenv("MOVE"))
		move(__start_mirrored);
#endif
}

int main(int argc, char **argv)
{
	char line[64];
	long sum = 0;

	(void)argv;
	setlinebuf(stdout);
	look_at_code();
	/* The tests' helpers begin with a command, to see that it is running. */
	if (argc > 1 && (!fgets(line, sizeof(line), stdin) || puts("ok") < 0 ||
			 !fgets(line, sizeof(line), stdin)))
		return 1;
	for (long i = 0; i < 100; i++)
		sum += inside(i) + outside(i);
	printf("%ld\n", sum);
	return 0;
}
