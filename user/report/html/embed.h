/* Puts a page's sources into the program, and together again as one file. */
#pragma once

#include <stdio.h>

/* The paths start where make runs; a rule in mk/ rebuilds the user when one of the files changes.
 */
#define ASSET(file) ".incbin \"user/report/html/" file "\"\n"
#define EMBED(name, assets)                                                                        \
	__asm__(".pushsection .rodata\n.globl " #name "\n" #name ":\n" assets                      \
		".byte 0\n.popsection")

/* The skeleton has a comment `style`, `data` and `script` for each of the others, in that order. */
void html_write_page(FILE *out, const char *skeleton, const char *style, const char *json,
		     const char *script);
