#include "symbols/elf/symbol_files.h"

void symbol_files_offer(struct symbol_files *files, struct image *image)
{
	(void)files;
	(void)image;
}
