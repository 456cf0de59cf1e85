/* gate CALLS STEPS: calls work(), and prints the least time that a call took, in nanoseconds. */
#include "bench.h"

/* In gate_work.S, where a build may add to the steps. */
unsigned long work(unsigned long value, long steps);

int main(int argc, char **argv)
{
	long calls = number_argument(argc, argv, 1), steps = number_argument(argc, argv, 2);
	double least_ns = 1e18;

	for (long i = 0; i < calls; i++) {
		double start_ns = now_ns();

		work((unsigned long)i, steps);

		double elapsed_ns = now_ns() - start_ns;

		if (elapsed_ns < least_ns)
			least_ns = elapsed_ns;
	}
	printf("%f\n", least_ns);
	return 0;
}
