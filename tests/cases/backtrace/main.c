#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>
#include <string.h>

#include "case.h"

OPAQUE long reaches_main(void)
{
	void *frames[16];
	Dl_info place;
	for (int count = backtrace(frames, 16); count--;)
		if (dladdr(frames[count], &place) && place.dli_sname &&
		    !strcmp(place.dli_sname, "main"))
			return 1;
	return 0;
}

OPAQUE long middle(void)
{
	return kept(reaches_main());
}

int main(void)
{
	long sum = 0;
	for (int i = 0; i < 10; i++)
		sum += middle();
	printf("%ld\n", sum);
	return 0;
}
