/* Loads liblate.so, whose constructors do the work, on a second thread with -DTHREAD. */
#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>

#include "case.h"

static void *load(void *name)
{
	return (void *)kept((long)dlopen(name, RTLD_NOW));
}

int main(void)
{
	void *library;
#ifdef THREAD
	pthread_t thread;
	pthread_create(&thread, NULL, load, "liblate.so");
	pthread_join(thread, &library);
#else
	library = load("liblate.so");
#endif
	return library == NULL;
}
