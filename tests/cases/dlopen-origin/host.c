#include <dlfcn.h>

#include "case.h"

OPAQUE void *open_plugin(const char *name)
{
	static volatile int opened;
	opened++;
	return dlopen(name, RTLD_NOW);
}

int ask_plugin(void)
{
	void *h = open_plugin("libextra.so");
	if (!h)
		return -1;
	int v = ((int (*)(void))dlsym(h, "answer"))();
	dlclose(h);
	return v;
}
