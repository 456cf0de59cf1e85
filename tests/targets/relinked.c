/*
 * A program whose builds differ a little, by the macros GROWN, INSERTED and SWAPPED. Its sum
 * changes if a probe breaks an instruction. With FREESTANDING it needs no C library, and is only
 * read.
 */
#define FUNCTION __attribute__((noinline, used))

static volatile unsigned long sum;

FUNCTION static void first(unsigned long i)
{
	sum += i * 0x1122334455667788;
#ifdef GROWN
#pragma GCC unroll 16
	for (int k = 0; k < GROWN; k++)
		sum ^= 1;
#endif
}

#ifdef INSERTED
FUNCTION void inserted(void)
{
	sum *= 3;
}
#endif

#ifdef SWAPPED
#define SECOND large
#define THIRD small
#else
#define SECOND small
#define THIRD large
#endif

#define BODY_small (sum ^= 0x0102030405060708 + i)
#define BODY_large                                                                                 \
	first(i);                                                                                  \
	sum += sum >> 7 ^ 0x7766554433221100;                                                      \
	if (i % 3)                                                                                 \
		sum -= sum << 3 ^ 0x1234567812345678;
#define DEFINE_EXPANDED(name)                                                                      \
	FUNCTION void name(unsigned long i)                                                        \
	{                                                                                          \
		BODY_##name;                                                                       \
	}
#define DEFINE(name) DEFINE_EXPANDED(name)

DEFINE(SECOND)
DEFINE(THIRD)

FUNCTION static void by_pointer(unsigned long i)
{
	sum += i << 9;
}

static void (*volatile pointer)(unsigned long) = by_pointer;

/* 1000 calls of large() and of first(), 500 of small(), and 250 of by_pointer(). */
FUNCTION static void work(unsigned long count)
{
	for (unsigned long i = 0; i < count; i++) {
		large(i);
		if (i % 2)
			small(i);
		if (i % 4 == 0)
			pointer(i);
	}
}

#ifdef FREESTANDING
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
FUNCTION void _start(void)
{
	for (;;)
		work(1000);
}
#else
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	work(argc > 1 ? strtoul(argv[1], NULL, 10) : 1000);
	printf("%lx\n", sum);
	return 0;
}
#endif
