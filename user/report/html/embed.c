#include "report/html/embed.h"

#include <string.h>

/* Prints the skeleton up to the marker, and returns what follows that. */
static const char *write_until(FILE *out, const char *skeleton, const char *marker)
{
	const char *end = strstr(skeleton, marker);

	fwrite(skeleton, 1, (size_t)(end - skeleton), out);
	return end + strlen(marker);
}

/* Only a `<` can end a script element or start a comment in it, and JSON has one only in text. */
static void write_escaped(FILE *out, const char *json)
{
	for (const char *next; (next = strchr(json, '<')); json = next + 1) {
		fwrite(json, 1, (size_t)(next - json), out);
		fputs("\\u003c", out);
	}
	fputs(json, out);
}

void html_write_page(FILE *out, const char *skeleton, const char *style, const char *json,
		     const char *script)
{
	const char *rest = write_until(out, skeleton, "/* style */");

	fputs(style, out);
	rest = write_until(out, rest, "/* data */");
	write_escaped(out, json);
	rest = write_until(out, rest, "/* script */");
	fputs(script, out);
	fputs(rest, out);
}
