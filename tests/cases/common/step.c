#include "case.h"

OPAQUE long step(long x)
{
	return kept(x) * 3 + 1;
}
