#include "case.h"

OPAQUE_STATIC long helper(long x)
{
	return kept(x) + 1;
}

long ENTRY(long x)
{
	return helper(x);
}
