#include "report/html/embed.h"

#include <string.h>

#define SHARED_SCRIPTS                                                                             \
	ASSET("text.js")                                                                           \
	ASSET("dom.js")                                                                            \
	ASSET("profile.js")                                                                        \
	ASSET("tree.js")                                                                           \
	ASSET("names.js")                                                                          \
	ASSET("spelling.js")                                                                       \
	ASSET("search.js")                                                                         \
	ASSET("references.js")                                                                     \
	ASSET("address.js")                                                                        \
	ASSET("grid.js")                                                                           \
	ASSET("flame.js")                                                                          \
	ASSET("controls.js")

EMBED(html_head, ASSET("head.html"));
EMBED(html_shared_style, ASSET("page.css") ASSET("views.css"));
EMBED(html_shared_script, SHARED_SCRIPTS);

/* Only a `<` can end a script element or start a comment in it, and JSON has one only in text. */
static void write_escaped(FILE *out, const char *json)
{
	for (const char *next; (next = strchr(json, '<')); json = next + 1) {
		fwrite(json, 1, (size_t)(next - json), out);
		fputs("\\u003c", out);
	}
	fputs(json, out);
}

void html_write_page(FILE *out, const struct html_page *page, const char *json)
{
	fprintf(out, "%s<style>\n%s%s</style>\n</head>\n", html_head, html_shared_style,
		page->style);
	fprintf(out, "<body>\n%s<script id=\"embedded\" type=\"application/json\">", page->body);
	write_escaped(out, json);
	fprintf(out, "</script>\n<script type=\"module\">\n%s%s</script>\n</body>\n</html>\n",
		html_shared_script, page->script);
}
