// usage: shares loops|callees
//
// One function does 70% of its work in one place and 30% in another: in two loops, or in two
// functions that are inlined into it. Prints the percentage of the CPU time that the first took.
#include <stdio.h>
#include <string.h>
#include <time.h>

#define INLINE static inline __attribute__((always_inline))

// A loop that is all on the line where it is used.
#define CHURN(count)                                                                               \
	for (long i = 0, x = 1; i < (count); i++)                                                  \
	__asm__ volatile("" : "+r"(x) : "r"(x * x))

static const long UNIT = 300000, RUN_NS = 200000000;
static long first_ns, second_ns;

static void __attribute__((noinline)) count_time(long *sum_ns)
{
	static long last_ns;
	timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	if (sum_ns)
		*sum_ns += now.tv_sec * 1000000000L + now.tv_nsec - last_ns;
	last_ns = now.tv_sec * 1000000000L + now.tv_nsec;
}

namespace work
{
INLINE void first(long count)
{
	CHURN(count); // first callee
}

INLINE void second(long count)
{
	CHURN(count); // second callee
}

void __attribute__((noinline)) loops(long unit)
{
	CHURN(7 * unit); // first loop
	count_time(&first_ns);
	CHURN(3 * unit); // second loop
	count_time(&second_ns);
}

void __attribute__((noinline)) callees(long unit)
{
	first(7 * unit); // first call
	count_time(&first_ns);
	second(3 * unit); // second call
	count_time(&second_ns);
}
} // namespace work

int main(int argc, char **argv)
{
	count_time(nullptr);
	while (first_ns + second_ns < RUN_NS)
		(argc > 1 && strcmp(argv[1], "loops") == 0 ? work::loops : work::callees)(UNIT);
	printf("%ld\n", 100 * first_ns / (first_ns + second_ns));
}
