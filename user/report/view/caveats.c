#include "report/view/caveats.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/phrase.h"
#include "core/shorten.h"
#include "core/text.h"

/* Under half of a sentence's line, so that wrapping need not split a name. */
#define NAME_WIDTH 44
#define FILE_WIDTH 32

const struct outcome outcomes[OUTCOME_COUNT] = {
	{ "unwound", "unwound", "ended by an exception, longjmp or exit",
	  offsetof(struct tally, unwound) },
	{ "open", "open", "still running", offsetof(struct tally, open) },
	{ "lost", "lost", "end not seen", offsetof(struct tally, lost) },
	{ "incomplete", "incomplete", "perf counters missed part of the call",
	  offsetof(struct tally, incomplete) },
	{ "left_out", "left out", "returned, but could not be timed",
	  offsetof(struct tally, left_out) },
};

uint64_t outcome_calls(const struct outcome *outcome, const struct tally *tally)
{
	return *(const uint64_t *)((const char *)tally + outcome->offset);
}

size_t caveats_count_throttled(const struct profile *profile)
{
	size_t count = 0;

	for (size_t i = 0; i < profile->function_count; i++)
		count += profile->functions[i].estimate.unobserved > 0;
	return count;
}

struct figure estimate_calls_figure(const struct profile_estimate *estimate)
{
	if (estimate->calls > 0)
		return figure_printf(MARK_ESTIMATE "%s", figure_rough(estimate->calls).text);
	return (struct figure){ "unknown" };
}

struct figure estimate_range_figure(const struct profile_estimate *estimate)
{
	struct figure low = figure_rough(estimate->calls_low);

	if (estimate->calls_high > 0)
		return figure_printf("%s to %s", low.text, figure_rough(estimate->calls_high).text);
	return estimate->calls_low > 0 ? figure_printf("at least %s", low.text) : NO_FIGURE;
}

char *caveat_conditions(const struct profile_function *function)
{
	struct text_buffer text;

	if (!function->conditions.count)
		return NULL;
	text_buffer_open(&text);
	for (size_t i = 0; i < function->conditions.count; i++) {
		fputs(i ? " and " : "", text.stream);
		text_print(text.stream, function->conditions.lines[i]);
	}
	return text_buffer_close(&text);
}

void caveats_add(struct caveats *caveats, enum caveat_kind kind, const char *label,
		 const char *format, ...)
{
	struct caveat *place = ARRAY_APPEND(caveats->items, caveats->count);
	struct text_buffer raw;
	va_list args;

	va_start(args, format);
	vfprintf(text_buffer_open(&raw), format, args);
	va_end(args);
	for (; place > caveats->items && place[-1].kind > kind; place--)
		*place = place[-1];
	*place = (struct caveat){ kind, figure_printf("%s", label),
				  text_escape(text_buffer_close(&raw)) };
	free(raw.text);
}

void caveats_free(struct caveats *caveats)
{
	for (size_t i = 0; i < caveats->count; i++)
		free(caveats->items[i].text);
	free(caveats->items);
	notes_free(&caveats->told);
	*caveats = (struct caveats){ 0 };
}

void function_list_add(struct function_list *list, const struct profile_function *function)
{
	if (list->count < ARRAY_SIZE(list->first))
		list->first[list->count] = function;
	list->count++;
}

void caveat_fit_names(char **names, size_t count)
{
	shorten_names(names, count, NAME_WIDTH);
	for (size_t i = 0; i < count; i++) {
		char *bare = names[i];

		if (!strchr(bare, ' '))
			continue;
		names[i] = alloc_printf("`%s`", bare);
		free(bare);
	}
}

char *caveat_name(const char *name)
{
	char *fitted = alloc_string(or_empty(name));

	caveat_fit_names(&fitted, 1);
	return fitted;
}

static bool have_same_file_name(const char *path, const char *other)
{
	return strcmp(basename(or_empty(path)), basename(or_empty(other))) == 0;
}

static char *tell_from_namesakes(const struct profile *profile,
				 const struct profile_function *function)
{
	bool in_any_module = false, in_its_module = false, in_its_file = false;

	for (const struct profile_function *other = profile->functions;
	     other < profile->functions + profile->function_count; other++) {
		if (other == function ||
		    strcmp(or_empty(other->name), or_empty(function->name)) != 0)
			continue;
		if (other->is_region != function->is_region && function->is_region)
			return alloc_string(" (region)");
		if (other->is_region != function->is_region)
			continue;

		bool shares_module = have_same_file_name(other->module, function->module);

		in_any_module = true;
		in_its_module |= shares_module;
		in_its_file |= shares_module && have_same_file_name(other->file, function->file);
	}
	if (!in_any_module)
		return alloc_string("");

	const char *path = in_its_module ? function->file : function->module;

	if (in_its_file || !path)
		return alloc_printf(" at 0x%" PRIx64, function->vaddr);

	char *file = shorten_file(basename(path), FILE_WIDTH);
	char *text = alloc_printf(" in %s", file);

	free(file);
	return text;
}

size_t caveat_labels(const struct profile *profile, const struct function_list *list, size_t most,
		     char *labels[MOST_LISTED_FUNCTIONS])
{
	size_t count = MIN(MIN(list->count, most), MOST_LISTED_FUNCTIONS);

	for (size_t i = 0; i < count; i++)
		labels[i] = alloc_string(or_empty(list->first[i]->name));
	caveat_fit_names(labels, count);
	for (size_t i = 0; i < count; i++) {
		char *name = labels[i], *place = tell_from_namesakes(profile, list->first[i]);

		labels[i] = alloc_printf("%s%s", name, place);
		free(place);
		free(name);
	}
	return count;
}

char *caveat_function(const struct profile *profile, const struct profile_function *function)
{
	return caveat_functions(profile, &(struct function_list){ { function }, 1 }, 1);
}

char *caveat_functions(const struct profile *profile, const struct function_list *list, size_t most)
{
	char *labels[MOST_LISTED_FUNCTIONS];
	size_t count = caveat_labels(profile, list, most, labels);

	return phrase_list(labels, count, list->count, "and");
}
