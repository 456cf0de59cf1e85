#include "code/aarch64_text.h"

#include <inttypes.h>

void aarch64_print(FILE *out, uint32_t word, uint64_t vaddr)
{
	(void)vaddr;
	fprintf(out, ".inst 0x%08" PRIx32, word);
}
