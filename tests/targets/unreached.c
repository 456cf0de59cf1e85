/*
 * Functions that get no calls, each for another reason. With `fork`, a child calls in_child(). With
 * `fail`, it ends at once.
 */
#include <string.h>
#include <sys/wait.h>

#include "work.h"

/* It keeps code of its own, as it is visible to other files. */
extern inline __attribute__((always_inline)) long everywhere_inlined(long x)
{
	return kept(x) * 3;
}

OPAQUE long cloned(long x)
{
	return kept(x) + 1;
}

OPAQUE long split(long x)
{
	return kept(x) + 2;
}

/* Named as GCC names its copies and pieces, whatever the compiler. */
long clone_of_cloned(long x) __asm__("cloned.constprop.0");
long rest_of_split(long x) __asm__("split.part.0");

OPAQUE long clone_of_cloned(long x)
{
	return kept(x) + 3;
}

OPAQUE long rest_of_split(long x)
{
	return kept(x) + 4;
}

OPAQUE long in_child(long x)
{
	return kept(x) + 5;
}

OPAQUE long spare_one(long x)
{
	return kept(x) + 6;
}

OPAQUE long spare_two(long x)
{
	return kept(x) + 7;
}

/* It takes the place of the C library's. */
OPAQUE char *l64a(long x)
{
	static char digits[2];

	digits[0] = (char)kept(x);
	return digits;
}

OPAQUE long work(long x)
{
	return everywhere_inlined(x) + clone_of_cloned(x) + rest_of_split(x) + *l64a(x);
}

int main(int count, char **arguments)
{
	const char *mode = count > 1 ? arguments[1] : "";

	if (strcmp(mode, "fail") == 0)
		return 3;
	if (strcmp(mode, "fork") == 0 && fork() == 0)
		return !in_child(1);
	wait(NULL);
	return !work(1);
}
