/*
 * cxx leaf|caller|dispatcher CALLS [hazard]: calls a function under a handler. leaf() calls
 * nothing, and the others call code that could throw: directly, and through a pointer. With
 * `hazard` it does throw, once. Result: time per call.
 */
#include <cstring>
#include <stdexcept>

#include "bench.h"

__attribute__((noinline)) static long checked(long value)
{
	if (value < 0)
		throw std::range_error("negative");
	return value;
}

static long (*volatile callback)(long) = checked;

/* Unmangled, so that every tool can be given the same name. */
extern "C" long leaf(long value)
{
	long digits = 0;

	for (; value; value /= 10)
		digits++;
	return digits;
}

extern "C" long caller(long value)
{
	return checked(value) + 1;
}

extern "C" long dispatcher(long value)
{
	return callback(value) + 1;
}

int main(int argc, char **argv)
{
	long calls = number_argument(argc, argv, 2);
	long (*volatile function)(long) = std::strcmp(argv[1], "leaf") == 0     ? leaf
					  : std::strcmp(argv[1], "caller") == 0 ? caller
										: dispatcher;

	bench_begin();

	double start_ns = now_ns();

	try {
		for (long i = 0; i < calls; i++)
			function(i);
		if (argc > 3)
			function(-1);
	} catch (const std::range_error &) {
		if (argc <= 3)
			return 1;
	}
	bench_end((now_ns() - start_ns) / static_cast<double>(calls));
	return 0;
}
