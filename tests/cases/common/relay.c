#include "case.h"

OPAQUE long relay(long (*next)(long), long x)
{
	return kept(next(x));
}
