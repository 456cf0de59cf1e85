/* In a file of its own, since the library has another. */
#include <stdio.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/log.h"

void alloc_fail(void)
{
	fputs("pmbpf: out of memory\n", stderr);
	quick_exit(EXIT_PMBPF_ERROR);
}
