#include <boost/context/fiber.hpp>
#include <cstdio>

#include "case.h"

using boost::context::fiber;

static long sum;

OPAQUE long pause_with(fiber &hub, long x)
{
	hub = std::move(hub).resume();
	return x;
}

static fiber body(fiber &&hub)
{
	for (long i = 0; i < 50; i++) {
		long value = pause_with(hub, i);
		sum += value;
	}
	return std::move(hub);
}

int main()
{
	fiber tasks[] = { fiber(body), fiber(body) };
	for (int turn = 0; turn < 100; turn++)
		tasks[turn % 2] = std::move(tasks[turn % 2]).resume();
	std::printf("%ld\n", sum);
}
