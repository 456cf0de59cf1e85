/* A step() that calls the C library's LENGTH function on TEXT, once. */
#include <string.h>
#include <wchar.h>

long step(long x)
{
	__typeof__(&TEXT[0]) volatile text = TEXT;
	return LENGTH(text + x % 4);
}
