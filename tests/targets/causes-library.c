/* A library that `causes` loads inside a call, and unloads before that ends. */
#include "case.h"

OPAQUE long call_back(long (*function)(void))
{
	return kept(function());
}
