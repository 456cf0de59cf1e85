/* A library of one function, whose name the build chooses. */
#include "work.h"

#ifndef NAME
#define NAME first
#endif

void NAME(long cpu_ns)
{
	spin_ns(cpu_ns);
}
