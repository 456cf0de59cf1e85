/* Puts a page's sources into the program, and together again as one file. */
#pragma once

#include <stdio.h>

/* The paths start where make runs; a rule in mk/ rebuilds the user when one of the files changes.
 */
#define ASSET(file) ".incbin \"user/report/html/" file "\"\n"
#define EMBED(name, assets)                                                                        \
	extern const char(name)[];                                                                 \
	__asm__(".pushsection .rodata\n.globl " #name "\n" #name ":\n" assets                      \
		".byte 0\n.popsection")

/* What one page adds to the head, the styles and the scripts that all pages have. */
struct html_page {
	const char *body, *style;
	const char *script; /* runs last, in one module with the shared scripts */
};

void html_write_page(FILE *out, const struct html_page *page, const char *json);
