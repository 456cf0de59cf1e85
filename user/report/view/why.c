#include "report/view/why.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/lookup.h"
#include "core/shorten.h"
#include "core/text.h"

#define REASON_WIDTH 16
#define MOST_CAUSES 3
/* A reason with a smaller share is no cause, unless it is the largest. */
#define LEAST_CAUSE 0.1
#define MOST_CAUSE_FRAMES 6
#define LEAST_ELIDED 3
#define MOST_CALLEES 8

/* A wait or some running; or, without a stack, all those with one reason. */
struct spent {
	uint64_t ns, count;
	const char *reason;
	struct profile_stack stack;
	size_t index;
};

struct spending {
	struct spent *items;
	size_t count;
};

/* Each function that a call names, shortened so that no two read alike. */
struct labels {
	struct name_index index;
	char **texts;
	size_t count;
};

static void add_labels(struct labels *labels, char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (name_index_find(&labels->index, names[i]) != LOOKUP_NONE)
			continue;
		name_index_add(&labels->index, names[i]);
		*ARRAY_APPEND(labels->texts, labels->count) = alloc_string(names[i]);
	}
}

static struct labels labels_make(const struct profile_why *why, const struct spending *places,
				 size_t columns)
{
	struct labels labels = { 0 };

	add_labels(&labels, why->stack.names, why->stack.depth);
	for (size_t i = 0; i < places->count; i++)
		add_labels(&labels, places->items[i].stack.names, places->items[i].stack.depth);
	for (size_t i = 0; i < why->callee_count; i++)
		add_labels(&labels, &why->callees[i].name, 1);
	shorten_names(labels.texts, labels.count, columns);
	return labels;
}

static const char *label_of(const struct labels *labels, const char *name)
{
	return labels->texts[name_index_find(&labels->index, name)];
}

static void labels_free(struct labels *labels)
{
	for (size_t i = 0; i < labels->count; i++)
		free(labels->texts[i]);
	free(labels->texts);
	name_index_free(&labels->index);
}

/* `level` counts from the outermost frame. */
static const char *outer_frame(struct profile_stack stack, size_t level)
{
	return stack.names[stack.depth - 1 - level];
}

/* The callers of the innermost frame that the two have in common. */
static size_t shared_callers(struct profile_stack a, struct profile_stack b)
{
	size_t shared = 0;

	while (shared < MIN(a.depth, b.depth) &&
	       strcmp(outer_frame(a, shared), outer_frame(b, shared)) == 0)
		shared++;
	return shared ? shared - 1 : 0;
}

/* Without the call's own callers, which every stack in it has. */
static struct profile_stack inside(struct profile_stack stack, struct profile_stack of_call)
{
	stack.depth -= shared_callers(stack, of_call);
	return stack;
}

static int compare_longest_first(const void *left, const void *right)
{
	const struct spent *a = left, *b = right;

	if (a->ns != b->ns)
		return a->ns < b->ns ? 1 : -1;
	return (a->index > b->index) - (a->index < b->index);
}

static void add(struct spending *spending, struct spent spent)
{
	spent.index = spending->count;
	if (spent.ns)
		*ARRAY_APPEND(spending->items, spending->count) = spent;
}

static struct spending sorted(struct spending spending)
{
	if (spending.count)
		qsort(spending.items, spending.count, sizeof(*spending.items),
		      compare_longest_first);
	return spending;
}

static struct spending by_place(const struct profile_why *why)
{
	struct spending places = { 0 };

	for (size_t i = 0; i < why->wait_count; i++)
		add(&places, (struct spent){ .ns = why->waits[i].ns,
					     .count = why->waits[i].count,
					     .reason = why->waits[i].reason,
					     .stack = inside(why->waits[i].stack, why->stack) });
	for (size_t i = 0; i < why->running_count; i++)
		add(&places, (struct spent){ .ns = why->running[i].ns,
					     .reason = "running",
					     .stack = inside(why->running[i].stack, why->stack) });
	return sorted(places);
}

static struct spending by_reason(const struct spending *places)
{
	struct spending reasons = { 0 };
	struct name_index known = { 0 };

	for (size_t i = 0; i < places->count; i++) {
		const struct spent *place = &places->items[i];
		size_t at = name_index_find(&known, place->reason);

		if (at < reasons.count) {
			reasons.items[at].ns += place->ns;
			continue;
		}
		name_index_add(&known, place->reason);
		add(&reasons, (struct spent){ .ns = place->ns, .reason = place->reason });
	}
	name_index_free(&known);
	return sorted(reasons);
}

/* Keeps the items whose frame at that level has over `half_ns`, if there is such a frame. */
static bool follow_majority(struct spending *left, size_t level, uint64_t half_ns)
{
	const char *leader = "";
	uint64_t lead_ns = 0, ns = 0;
	size_t kept = 0;

	/* Boyer and Moore's vote, with weights: only its winner can have a majority. */
	for (const struct spent *item = left->items; item < left->items + left->count; item++) {
		if (item->stack.depth <= level)
			continue;
		if (strcmp(outer_frame(item->stack, level), leader) == 0) {
			lead_ns += item->ns;
		} else if (item->ns <= lead_ns) {
			lead_ns -= item->ns;
		} else {
			leader = outer_frame(item->stack, level);
			lead_ns = item->ns - lead_ns;
		}
	}
	for (const struct spent *item = left->items; item < left->items + left->count; item++) {
		if (item->stack.depth > level &&
		    strcmp(outer_frame(item->stack, level), leader) == 0) {
			ns += item->ns;
			left->items[kept++] = *item;
		}
	}
	left->count = kept;
	return ns > half_ns;
}

/* The longest chain of calls under which most of a reason's time was spent. */
static struct profile_stack main_place(const struct spending *places, const struct spent *reason)
{
	struct spending left = { 0 };
	struct profile_stack place = { 0 };

	for (size_t i = 0; i < places->count; i++) {
		if (strcmp(places->items[i].reason, reason->reason) == 0)
			add(&left, places->items[i]);
	}
	while (left.count && follow_majority(&left, place.depth, reason->ns / 2)) {
		place.depth++;
		place.names = left.items->stack.names + left.items->stack.depth - place.depth;
	}
	free(left.items);
	return place;
}

/* A recursion is one frame, with its depth. */
static void print_stack(FILE *out, const struct labels *labels, struct profile_stack stack,
			size_t most)
{
	for (size_t first = 0, end = 0; first < stack.depth; first = end) {
		fputs(first ? CALLED_BY : "", out);
		if (!most--) {
			fputs("…", out);
			return;
		}
		while (end < stack.depth && strcmp(stack.names[first], stack.names[end]) == 0)
			end++;
		fputs(label_of(labels, stack.names[first]), out);
		if (end - first > 1)
			fprintf(out, " ×%zu", end - first);
	}
}

/* `known` of its outer frames have been given before. */
static char *spell_stack(const struct labels *labels, struct profile_stack stack, size_t known)
{
	struct text_buffer text;

	stack.depth -= known < LEAST_ELIDED ? 0 : known;
	print_stack(text_buffer_open(&text), labels, stack, SIZE_MAX);
	fputs(known < LEAST_ELIDED ? "" : CALLED_BY "(as above)", text.stream);
	return text_buffer_close(&text);
}

/* When the main cause's place is given. */
enum place_rule {
	PLACE_NEVER,
	PLACE_IF_SPREAD, /* the parts follow, and otherwise one of them shows it */
	PLACE_ALWAYS,
};

static char *spell_causes(const struct labels *labels, const struct spending *places,
			  uint64_t wall_ns, enum place_rule rule)
{
	struct spending reasons = by_reason(places);
	struct text_buffer text;
	FILE *out = text_buffer_open(&text);

	for (size_t i = 0; i < MIN(reasons.count, MOST_CAUSES); i++) {
		const struct spent *reason = &reasons.items[i], *largest = places->items;

		if (i && (double)reason->ns < LEAST_CAUSE * (double)wall_ns)
			break;
		while (strcmp(largest->reason, reason->reason) != 0)
			largest++;

		struct profile_stack place = main_place(places, reason);
		char *name = shorten_middle(reason->reason, REASON_WIDTH);
		bool is_spread = largest->ns <= reason->ns / 2;

		fprintf(out, "%s%s %s", i ? "; " : "", figure_share(reason->ns, wall_ns).text,
			name);
		if (place.depth && !i &&
		    (rule == PLACE_ALWAYS || (rule == PLACE_IF_SPREAD && is_spread))) {
			fputs(is_spread ? ", mostly under " : ", in ", out);
			print_stack(out, labels, place, MOST_CAUSE_FRAMES);
		}
		free(name);
	}
	fputs(reasons.count ? "" : "not known", out);
	free(reasons.items);
	return text_buffer_close(&text);
}

static struct why_part describe_part(const struct labels *labels, const struct spending *places,
				     size_t index, uint64_t wall_ns)
{
	const struct spent *spent = &places->items[index];
	size_t known = 0;

	for (size_t i = 0; i < index; i++)
		known = MAX(known, shared_callers(spent->stack, places->items[i].stack));

	char *reason = shorten_middle(spent->reason, REASON_WIDTH);
	struct why_part part = {
		spent->ns,
		figure_share(spent->ns, wall_ns),
		spent->count > 1 ? alloc_printf("%s ×%" PRIu64, reason, spent->count)
				 : alloc_string(reason),
		spent->stack.depth ? spell_stack(labels, spent->stack, known)
				   : alloc_string("(no stack)"),
	};

	free(reason);
	return part;
}

static void describe_parts(const struct labels *labels, const struct spending *places,
			   uint64_t wall_ns, size_t most, struct why_text *text)
{
	size_t listed = places->count > most ? most - 1 : places->count;
	uint64_t rest_ns = 0;

	for (size_t i = 0; i < places->count; i++) {
		if (i < listed)
			*ARRAY_APPEND(text->parts, text->part_count) =
				describe_part(labels, places, i, wall_ns);
		else
			rest_ns += places->items[i].ns;
	}
	if (listed < places->count)
		*ARRAY_APPEND(text->parts, text->part_count) = (struct why_part){
			rest_ns, figure_share(rest_ns, wall_ns), alloc_string("the rest"),
			alloc_printf("(%zu more stacks)", places->count - listed)
		};
}

static char *spell_callees(const struct labels *labels, const struct profile_why *why)
{
	struct text_buffer text;
	FILE *out = text_buffer_open(&text);

	for (size_t i = 0; i < MIN(why->callee_count, MOST_CALLEES); i++) {
		const struct profile_callee *callee = &why->callees[i];

		fprintf(out, "%s%s %s in %" PRIu64 " call%s", i ? ", " : "",
			label_of(labels, callee->name),
			figure_duration((double)callee->wall_ns).text, callee->calls,
			plural(callee->calls));
	}
	if (why->callee_count > MOST_CALLEES)
		fprintf(out, ", and %zu more", why->callee_count - MOST_CALLEES);
	return text_buffer_close(&text);
}

void why_describe(const struct profile_call *call, size_t most_parts, size_t name_width,
		  struct why_text *text)
{
	const struct profile_why *why = &call->why;
	struct spending places = by_place(why);
	struct labels labels = labels_make(why, &places, name_width);
	uint64_t wall_ns = call->counters ? call->counters[0] : 0;

	*text = (struct why_text){
		.causes = spell_causes(&labels, &places, wall_ns, PLACE_IF_SPREAD),
		.causes_alone = spell_causes(&labels, &places, wall_ns, PLACE_ALWAYS),
		.callees = why->callee_count ? spell_callees(&labels, why) : NULL,
		.stack = why->stack.depth ? spell_stack(&labels, why->stack, 0) : NULL,
	};
	describe_parts(&labels, &places, wall_ns, most_parts, text);
	labels_free(&labels);
	free(places.items);
}

char *why_reasons(const struct profile_call *call)
{
	struct spending places = by_place(&call->why);
	char *reasons =
		spell_causes(&(struct labels){ 0 }, &places, call->counters[0], PLACE_NEVER);

	free(places.items);
	return reasons;
}

void why_text_free(struct why_text *text)
{
	for (size_t i = 0; i < text->part_count; i++) {
		free(text->parts[i].what);
		free(text->parts[i].where);
	}
	free(text->parts);
	free(text->causes);
	free(text->causes_alone);
	free(text->callees);
	free(text->stack);
}
