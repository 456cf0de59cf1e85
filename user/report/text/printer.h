/* Where text for people goes, and the pieces that all such views are made of. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "core/width.h"

#define STYLE_BOLD "1"
#define STYLE_DIM "2"
#define STYLE_MARK "33"

/* Between two columns. */
#define GAP_WIDTH 2

struct printer {
	FILE *out;
	size_t width;
	bool colour;
};

/* At least LEAST_WIDTH. */
size_t printer_width(const struct printer *printer);
/* Each takes escaped text, and NULL for no style. The second ends the line. */
void printer_styled(const struct printer *printer, const char *style, const char *text);
void printer_line(const struct printer *printer, const char *style, const char *text);
/* Escaped text after `lead`, wrapped, with its further lines under its first. */
void printer_hanging(const struct printer *printer, const char *style, const char *lead,
		     const char *text);
/* One sentence, escaped, and wrapped at USUAL_WIDTH at most. */
void printer_note(const struct printer *printer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
