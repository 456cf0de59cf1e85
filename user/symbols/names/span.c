#include "symbols/names/span.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/shorten.h"
#include "core/str.h"
#include "core/text.h"
#include "symbols/elf/usdt.h"
#include "symbols/names/match.h"
#include "symbols/names/near_miss.h"

#define USDT "usdt:"
#define RETURN "%return"

/* The first comma that is no part of a name; NULL if there is none. */
static const char *find_comma(const char *at)
{
	while (*at && *at != ',') {
		if (starts_with(at, "operator")) {
			at += strlen("operator");
			at += *at == ',' && strchr(at + 1, ',') ? 1 : strspn(at, "<>=-");
		} else {
			at = strchr("<([{", *at) ? spelling_skip_group(at) : at + 1;
		}
	}
	return *at ? at : NULL;
}

/* Allocated. DTrace writes a dash where the source and the notes have two underscores. */
static char *without_dashes(const char *text)
{
	struct text_buffer buffer;

	text_buffer_open(&buffer);
	for (; *text; text++)
		fprintf(buffer.stream, *text == '-' ? "__" : "%c", *text);
	return text_buffer_close(&buffer);
}

/* [MODULE:]usdt:[PROVIDER:]NAME, or bpftrace's usdt:MODULE:PROVIDER:NAME. */
static int parse_probe(struct span_end *end, const char *mark)
{
	const char *rest = mark + strlen(USDT), *first = strchr(rest, ':'),
		   *last = strrchr(rest, ':');

	if (mark > end->text) {
		end->module = spec_trimmed(end->text, mark - 1 - end->text);
	} else if (first != last) {
		end->module = spec_trimmed(rest, first - rest);
		rest = first + 1;
	}

	char *whole = alloc_printf("%s%s", last ? "" : "*:", rest);
	const char *colon = strchr(whole, ':');
	bool is_valid = colon > whole && colon[1] && !strchr(colon + 1, ':') &&
			!strchr(whole, '%') && (!end->module || *end->module);

	end->pattern = without_dashes(whole);
	free(whole);
	return is_valid ? 0
			: log_error(EINVAL,
				    "'%s' is no USDT probe: write usdt:PROVIDER:NAME, as `pmbpf "
				    "list` shows it",
				    end->text);
}

static int parse_end(struct span_end *end, const char *text, size_t length)
{
	end->text = spec_trimmed(text, length);

	const char *mark = strstr(end->text, USDT), *percent = strrchr(end->text, '%');

	if (mark && (mark == end->text || mark[-1] == ':') && mark[strlen(USDT)] != ':')
		return parse_probe(end, mark);
	end->is_return = percent && strcmp(percent, RETURN) == 0;
	if (percent && !end->is_return && isalpha((unsigned char)percent[1]))
		return log_error(EINVAL, "'%s' is no point of a span: write FUNC or FUNC%%return",
				 end->text);

	char *name =
		spec_trimmed(end->text, strlen(end->text) - (end->is_return ? strlen(RETURN) : 0));

	end->function = specs_new();

	int error = specs_add_from(end->function, name, "--span: ");

	free(name);
	return error;
}

int specs_add_span(struct specs *specs, const char *text)
{
	const char *comma = find_comma(text);
	struct span_spec *span = specs->spans;

	if (!comma || find_comma(comma + 1))
		return log_error(EINVAL,
				 "--span takes two points, START,END, and not '%s': each is "
				 "usdt:PROVIDER:NAME, FUNC or FUNC%%return",
				 text);
	specs->latest_count = 0;
	for (size_t i = 0; i < specs->span_count; i++) {
		specs->latest_span = &span[i];
		if (strcmp(span[i].text, text) == 0)
			return 0;
	}
	specs->latest_span = span = ARRAY_APPEND(specs->spans, specs->span_count);
	span->text = alloc_string(text);

	int error = parse_end(&span->ends[0], text, comma - text);

	return error ? error : parse_end(&span->ends[1], comma + 1, strlen(comma + 1));
}

static bool may_be_in(const struct span_end *end, struct image *image)
{
	return !end->module || module_fit(end->module, image_info(image)) != MODULE_OTHER;
}

static bool names_probe(const struct span_end *end, const struct usdt_probe *probe)
{
	char *name = alloc_printf("%s:%s", probe->provider, probe->name);
	char *plain = without_dashes(name);
	bool is_named = fnmatch(end->pattern, plain, 0) == 0;

	free(plain);
	free(name);
	return is_named;
}

int span_end_match(struct span_end *end, struct image *image, struct span_place **places,
		   size_t *count, struct notes *warnings)
{
	struct matches matches = { 0 };
	size_t probe_count = 0;
	struct usdt_probe *probes =
		!end->function && may_be_in(end, image) ? usdt_probes(image, &probe_count) : NULL;
	int error = end->function ? specs_match(end->function, image, &matches, warnings) : 0;

	*places = NULL;
	*count = 0;
	for (size_t i = 0; i < probe_count; i++) {
		if (names_probe(end, &probes[i]))
			*ARRAY_APPEND(*places, *count) =
				(struct span_place){ probes[i].vaddr, probes[i].semaphore_vaddr,
						     probes[i].arguments };
	}
	for (size_t i = 0; i < matches.count; i++) {
		if (!matches.items[i].is_ifunc)
			ARRAY_APPEND(*places, *count)->vaddr = matches.items[i].vaddr;
	}
	*count = ADDRESS_SORT_UNIQUE(*places, *count);
	end->has_matched |= *count > 0;
	matches_free(&matches);
	free(probes);
	return error;
}

static void explain_probe(const struct span_end *end, struct image *const *images,
			  size_t image_count, struct notes *messages)
{
	char **names = NULL;
	size_t count = 0;
	bool has_module = false;

	for (size_t i = 0; i < image_count; i++) {
		size_t probe_count = 0;
		bool is_meant = may_be_in(end, images[i]);
		struct usdt_probe *probes = is_meant ? usdt_probes(images[i], &probe_count) : NULL;

		for (size_t k = 0; k < probe_count; k++)
			*ARRAY_APPEND(names, count) =
				alloc_printf("%s:%s", probes[k].provider, probes[k].name);
		has_module |= is_meant;
		free(probes);
	}

	const char *typed = end->pattern + (starts_with(end->pattern, "*:") ? 2 : 0);
	char *near = near_misses_among(typed, (const char *const *)names, count);

	if (near)
		notes_add(messages, "no USDT probe matches '%s': did you mean %s?", end->text,
			  near);
	else if (end->module && !has_module)
		notes_add(messages, "no USDT probe matches '%s': no module named %s is loaded",
			  end->text, end->module);
	else
		notes_add(messages, "no USDT probe matches '%s': %s", end->text,
			  count ? "`pmbpf list FILE` shows those of a file"
				: "the code so far has none; use a build with them (often "
				  "--enable-dtrace), or FUNC and FUNC%return as the points");
	for (size_t i = 0; i < count; i++)
		free(names[i]);
	free(names);
	free(near);
}

void span_explain(const struct span_spec *span, struct image *const *images, size_t image_count,
		  bool is_early, struct notes *messages)
{
	for (const struct span_end *end = span->ends; end < span->ends + 2; end++) {
		if (end->has_matched)
			continue;
		if (!end->function)
			explain_probe(end, images, image_count, messages);
		else if (specs_any_unmatched(end->function))
			(is_early ? specs_explain_so_far : specs_explain)(end->function, images,
									  image_count, messages);
		else
			notes_add(
				messages,
				"'%s' is an IFUNC, whose code is chosen as the program loads, and "
				"cannot be a point of a span: name one of its callers",
				brief_name(end->text).text);
	}
}
