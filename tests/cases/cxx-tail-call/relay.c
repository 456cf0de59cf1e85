#include "case.h"

long check(long x);

OPAQUE long relay(long (*unused)(long), long x)
{
	(void)unused;
	return check(x);
}
