/*
 * work CALLS STEPS CALLEE_CALLS: calls work(), which makes that many calls to the empty
 * starts_push() between steps of arithmetic. The work is fixed, and does not watch the clock, so
 * that whatever a tool adds shows.
 *
 * A CPU's speed can drift between two runs by more than the errors of interest. So each call is
 * followed by one to a twin that no tool probes. Result: the twin's median time.
 */
#include "bench.h"

/* The same slices with and without callees, so that the two differ in nothing else. */
#define SLICES 100

long starts_push(long value);
long starts_endbr(long value);
unsigned long work(unsigned long value, long steps, long callee_calls);
unsigned long twin(unsigned long value, long steps, long callee_calls);

static inline __attribute__((always_inline)) unsigned long
compute(unsigned long value, long steps, long callee_calls, long (*callee)(long))
{
	for (long slice = 0; slice < SLICES; slice++) {
		for (long step = 0; step < steps / SLICES; step++) {
			value = value * value + 1;
			__asm__ volatile("" : "+r"(value));
		}
		if (slice < callee_calls)
			value = (unsigned long)callee((long)value);
	}
	return value;
}

__attribute__((noinline, aligned(64))) unsigned long work(unsigned long value, long steps,
							  long callee_calls)
{
	return compute(value, steps, callee_calls, starts_push);
}

__attribute__((noinline, aligned(64))) unsigned long twin(unsigned long value, long steps,
							  long callee_calls)
{
	return compute(value, steps, callee_calls, starts_endbr);
}

static int compare_doubles(const void *left, const void *right)
{
	double first = *(const double *)left, second = *(const double *)right;

	return (first > second) - (first < second);
}

int main(int argc, char **argv)
{
	size_t calls = (size_t)number_argument(argc, argv, 1);
	long steps = number_argument(argc, argv, 2), callee_calls = number_argument(argc, argv, 3);
	double *elapsed_ns = calloc(calls, sizeof(*elapsed_ns));

	if (!elapsed_ns)
		abort();
	bench_begin();
	for (size_t i = 0; i < calls; i++) {
		work(i, steps, callee_calls);

		double start_ns = now_ns();

		twin(i, steps, callee_calls);
		elapsed_ns[i] = now_ns() - start_ns;
	}
	qsort(elapsed_ns, calls, sizeof(*elapsed_ns), compare_doubles);
	bench_end(elapsed_ns[calls / 2]);
	free(elapsed_ns);
	return 0;
}
