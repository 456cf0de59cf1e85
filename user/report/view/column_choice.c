#include "report/view/column_choice.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/events.h"
#include "core/log.h"
#include "core/shorten.h"
#include "core/text.h"
#include "report/view/column_set.h"

#define SEPARATORS ", \t\n"
#define QUOTED_WIDTH 40

struct word {
	char sign; /* '+', '-', or 0 */
	char *name;
};

static struct word *split(const char *list, size_t *count)
{
	struct word *words = NULL;

	*count = 0;
	while (*(list += strspn(list, SEPARATORS))) {
		struct word *word = ARRAY_APPEND(words, *count);

		if (*list == '+' || *list == '-') {
			word->sign = *list++;
			list += strspn(list, " ");
		}
		word->name = alloc_printf("%.*s", (int)strcspn(list, SEPARATORS), list);
		list += strlen(word->name);
	}
	return words;
}

static bool is_word(const char *typed, const char *word)
{
	return strcasecmp(typed, word) == 0;
}

/* COLUMN_KIND_COUNT if it is none. */
static enum column_kind find_statistic(const char *name)
{
	for (enum column_kind kind = COLUMN_TOTAL; kind <= COLUMN_MAX; kind++) {
		if (is_word(name, column_words[kind].field))
			return kind;
	}
	return is_word(name, EXCL_TITLE) ? COLUMN_SELF
	       : is_word(name, "sd")     ? COLUMN_STDDEV
					 : COLUMN_KIND_COUNT;
}

/* The name under which the profile has the event, measured or not, or would have it; else NULL. */
static const char *find_event_name(const struct profile *profile, const char *typed)
{
	const struct event_kind *kind = event_kind_find(typed);

	for (size_t i = 0; i < profile->event_count; i++) {
		if (is_word(typed, profile->events[i].name))
			return profile->events[i].name;
	}
	return kind ? kind->name : NULL;
}

/* For EVENT, EVENT/call and EVENT.STATISTIC. An event's own name may hold a dot or a slash. */
static const char *parse_statistic(const struct profile *profile, const char *name,
				   enum column_kind *kind)
{
	const char *event = find_event_name(profile, name), *end = strrchr(name, '/');

	*kind = COLUMN_TOTAL;
	if (event)
		return event;
	if (end && is_word(end, "/call"))
		*kind = COLUMN_MEAN;
	else if (!(end = strrchr(name, '.')) || (*kind = find_statistic(end + 1)) > COLUMN_MAX)
		return NULL;

	char *start = alloc_printf("%.*s", (int)(end - name), name);

	event = find_event_name(profile, start);
	free(start);
	return event;
}

/* As column_set_named(). A statistic alone is one of the wall time. */
static struct column *find(struct columns *columns, const char *name, const char **lacking)
{
	struct column *column = column_set_named(columns, name, lacking);
	enum column_kind kind = find_statistic(name);
	int event = columns->clock_event;

	if (column || *lacking)
		return column;
	if (kind > COLUMN_MAX) {
		*lacking = parse_statistic(columns->profile, name, &kind);
		event = *lacking ? profile_find_measured(columns->profile, *lacking) : -1;
	}
	return event >= 0 ? column_set_statistic(columns, kind, event) : NULL;
}

static int refuse_lacking(const struct profile *profile, const char *name, const char *lacking)
{
	if (strcmp(lacking, "samples") == 0)
		return log_error(ENODATA,
				 "the column %s needs samples; record them with --sample or --hot",
				 name);
	for (size_t i = 0; i < profile->event_count; i++) {
		if (strcmp(profile->events[i].name, lacking) == 0 && profile->events[i].reason)
			return log_error(ENODATA, "there is no %s for the column %s: %s", lacking,
					 name, profile->events[i].reason);
	}
	return log_error(ENODATA,
			 "the column %s needs the event %s, which is not measured; -e adds events",
			 name, lacking);
}

static int refuse_unknown(const struct profile *profile, const char *name)
{
	char *quoted = shorten_middle(name, QUOTED_WIDTH);
	struct text_buffer names;
	struct columns known;

	column_set_default(profile, &known);
	fputs("  titles:", text_buffer_open(&names));
	for (size_t i = 0; i < known.count; i++) {
		if (!strchr(known.items[i].name, '.'))
			fprintf(names.stream, " %s", known.items[i].name);
		else if (known.items[i].event < 0)
			fprintf(names.stream, " %s", known.items[i].title);
	}
	fputs("\n  events:", names.stream);
	for (size_t i = 0; i < profile->event_count; i++) {
		if (!profile->events[i].reason)
			fprintf(names.stream, " %s", profile->events[i].name);
	}

	int error = log_error(
		EINVAL,
		"there is no column '%s'; --columns takes titles, EVENT.STATISTIC, or all\n%s\n"
		"  statistics: total excl mean sd min p50 p90 p99 max",
		quoted, text_buffer_close(&names));

	columns_free(&known);
	free(names.text);
	free(quoted);
	return error;
}

static void want(struct column *column, enum column_rank rank)
{
	column->is_asked = rank != RANK_UNWANTED;
	column->rank = column->is_asked ? MIN(column->rank, rank) : rank;
}

static void move_last(struct columns *columns, struct column *column)
{
	const struct column moved = *column;
	struct column *last = &columns->items[columns->count - 1];

	memmove(column, column + 1, (size_t)(last - column) * sizeof(*column));
	*last = moved;
}

/* With `is_own_order`, the columns come as they are named. */
static int apply(struct columns *columns, const struct word *word, bool is_own_order)
{
	bool is_wanted = word->sign != '-', is_all = is_word(word->name, "all");
	const char *lacking;

	for (size_t i = 0; is_all && i < columns->count; i++)
		want(&columns->items[i], is_wanted ? RANK_ALL : RANK_UNWANTED);
	/* It is always there, and last. */
	if (is_all || (is_wanted && is_word(word->name, "function")))
		return 0;

	struct column *column = find(columns, word->name, &lacking);

	if (!column && !lacking)
		return refuse_unknown(columns->profile, word->name);
	if (!column)
		return is_wanted ? refuse_lacking(columns->profile, word->name, lacking) : 0;

	bool is_new = !column->is_asked;
	/* Its heading stands for all of an event's columns. */
	bool drops_event = !is_wanted && find_event_name(columns->profile, word->name) &&
			   !is_word(word->name, column->title);

	for (size_t i = 0; drops_event && i < columns->count; i++) {
		if (columns->items[i].event == column->event)
			want(&columns->items[i], RANK_UNWANTED);
	}
	want(column, is_wanted ? RANK_CHOSEN : RANK_UNWANTED);
	if (is_own_order && is_wanted && is_new)
		move_last(columns, column);
	return 0;
}

static int apply_list(struct columns *columns, const char *list)
{
	size_t count;
	struct word *words = split(list, &count);
	bool has_all = false, is_own_order = false;
	int error = count ? 0
			  : log_error(EINVAL, "the list of columns is empty; try --columns "
					      "calls,p50,p99 or --columns all");

	for (size_t i = 0; i < count; i++) {
		has_all |= words[i].sign != '-' && is_word(words[i].name, "all");
		is_own_order |= !words[i].sign;
	}
	is_own_order &= !has_all;
	for (size_t i = 0; is_own_order && i < columns->count; i++)
		want(&columns->items[i], RANK_UNWANTED);
	for (size_t i = 0; i < count; i++) {
		if (!error)
			error = apply(columns, &words[i], is_own_order);
		free(words[i].name);
	}
	free(words);
	return error;
}

static struct column *find_sorted(struct columns *columns, const char *name)
{
	int event = name ? profile_find_measured(columns->profile, name) : columns->clock_event;

	return event >= 0 ? column_set_statistic(columns, COLUMN_TOTAL, event)
			  : columns_find(columns, COLUMN_CALLS, -1);
}

int columns_choose(const struct profile *profile, const char *list, const char *event,
		   struct columns *columns)
{
	column_set_default(profile, columns);

	struct column *sorted = find_sorted(columns, event);

	if (event)
		sorted->rank = RANK_FIRST;

	int error = list ? apply_list(columns, list) : 0;

	/* The list may have moved it. */
	sorted = find_sorted(columns, event);
	columns->sorted = (size_t)(sorted - columns->items);
	return error;
}
