/*
 * usage: weights ROUNDS SMALL MEDIUM LARGE
 *
 * In each round, three functions do the same work that many thousand times.
 */
#include <stdlib.h>

#include "work.h"

static volatile unsigned long sink;

INLINE void churn(long thousands, unsigned long seed)
{
	for (long i = 0; i < 1000 * thousands; i++)
		seed = seed * 6364136223846793005UL + (seed >> 29);
	sink = seed;
}

__attribute__((noipa)) static void fn_small(long thousands)
{
	churn(thousands, 1);
}

__attribute__((noipa)) static void fn_medium(long thousands)
{
	churn(thousands, 2);
}

__attribute__((noipa)) static void fn_large(long thousands)
{
	churn(thousands, 3);
}

int main(int argc, char **argv)
{
	if (argc != 5)
		return 2;
	for (long round = atol(argv[1]); round > 0; round--) {
		fn_small(atol(argv[2]));
		fn_medium(atol(argv[3]));
		fn_large(atol(argv[4]));
	}
	return 0;
}
