#include <dlfcn.h>
#include <stdio.h>

#include "case.h"

long relay(long (*next)(long), long x);

static long same(long x)
{
	return x;
}

OPAQUE long run_plugin(void)
{
	void *plugin = dlopen("libthrower.so", RTLD_NOW);
	if (!plugin)
		return -1;
	long (*guard)(long (*)(long (*)(long), long)) = dlsym(plugin, "guard");
	return kept(guard(relay));
}

int main(void)
{
	long sum = 0;
	for (long i = 0; i < 10; i++)
		sum += relay(same, i);
	printf("%ld %ld\n", sum, run_plugin());
	return 0;
}
