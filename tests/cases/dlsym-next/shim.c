#define _GNU_SOURCE
#include <dlfcn.h>

#include "case.h"

OPAQUE void *find_next(const char *name)
{
	return dlsym(RTLD_NEXT, name);
}

long step(long x)
{
	long (*next)(long) = find_next("step");
	return next ? next(x) + 1 : -1;
}
