#include "report/view/annotation.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/spelling.h"
#include "profile/tree.h"
#include "profile/tree_flat.h"
#include "report/view/frames.h"
#include "report/view/texts.h"

#define MOST_NAMED 8
#define MOST_IN_ALL 1000
/* Lines around each that has samples; and the most between two that are shown all the same. */
#define CONTEXT 3
#define SHORT_GAP 12
#define FARTHEST_START 200
/* A function with more sampled lines than this gives no row to those under that share of it. */
#define MANY_LINES 40
#define LEAST_SHARE 0.005
#define HOT_SHARE 0.1

/* A line of a function, or an instruction. */
struct site {
	struct key key;
	uint32_t number;
	struct annotation_row row;
	const struct text_run *run;
	const struct text_entry *entry; /* NULL without text */
	struct part *part;
};

/* What a function has in one file. Its instructions are one part, as is the code without lines. */
struct part {
	struct key key;
	size_t number;
	uint64_t weight;
};

struct function {
	struct key key;
	uint32_t number;
	struct annotation annotation;
	const struct profile_frame *frame;
	struct site **sites;
	size_t site_count;
};

struct maker {
	const struct profile_tree *tree;
	struct annotations *annotations;
	size_t metrics[ANNOTATION_METRICS];
	struct texts texts;
	struct map functions, sites, parts;
	uint32_t *function_of, *site_of; /* for each frame */
};

static void add_function(struct maker *maker, size_t index, bool is_named)
{
	const struct profile_frame *frame = &maker->tree->frames[index];
	struct key key = { hash_text(0, frame->name), hash_text(0, frame->module) };
	struct function *function = map_find(&maker->functions, key);
	const struct text_run *run;

	if (!function) {
		function = map_add(&maker->functions, key, sizeof(*function));
		function->number = (uint32_t)maker->functions.count - 1;
		function->frame = frame;
	}

	struct annotation *annotation = &function->annotation;

	annotation->name = frame->name;
	annotation->module = frame->module;
	annotation->is_named |= is_named;
	annotation->is_inlined |= frame->is_inlined;
	annotation->is_called |= !frame->is_inlined;
	annotation->has_source |= texts_of_line(&maker->texts, frame_line(frame), &run) != NULL;
	annotation->has_instructions |=
		texts_of_instruction(&maker->texts, frame->module, frame->instruction_vaddr,
				     &run) != NULL;
	annotation->has_instructions &= !annotation->has_source;
	maker->function_of[index] = function->number;
}

static struct site locate(const struct maker *maker, const struct profile_frame *frame,
			  const struct annotation *annotation)
{
	const struct profile_line *line = frame_line(frame);
	struct site site = { 0 };

	if (line)
		site.row = (struct annotation_row){ .file = line->file, .line = line->line };
	if (annotation->has_source)
		site.entry = texts_of_line(&maker->texts, line, &site.run);
	else
		site.entry = texts_of_instruction(&maker->texts, frame->module,
						  frame->instruction_vaddr, &site.run);
	if (!annotation->has_source && (site.entry || !line))
		site.row.vaddr = site.entry ? site.entry->place : frame->instruction_vaddr;
	site.row.text = site.entry ? site.entry->text : NULL;
	return site;
}

static void add_site(struct maker *maker, size_t index)
{
	struct function *function = maker->functions.items[maker->function_of[index]];
	struct site new = locate(maker, &maker->tree->frames[index], &function->annotation);
	struct key key = { function->number, new.row.vaddr ? 0 : hash_text(1, new.row.file) };

	new.part = map_find(&maker->parts, key);
	if (!new.part) {
		new.part = map_add(&maker->parts, key, sizeof(*new.part));
		new.part->number = maker->parts.count;
	}
	new.key = (struct key){ new.part->number,
				new.row.vaddr ? new.row.vaddr : (uint64_t) new.row.line };

	struct site *site = map_find(&maker->sites, new.key);

	if (!site) {
		new.number = (uint32_t)maker->sites.count;
		site = map_add(&maker->sites, new.key, sizeof(*site));
		*site = new;
		*ARRAY_APPEND(function->sites, function->site_count) = site;
	}
	maker->site_of[index] = site->number;
}

/* For each of `count` things, the cost of the frames that `numbers` gives to it. */
static struct annotation_cost *sum_costs(const struct profile_tree *tree, size_t metric,
					 const uint32_t *numbers, size_t count)
{
	struct annotation_cost *costs = alloc_zeroed(count, sizeof(*costs));
	size_t *last_path = alloc_zeroed(count, sizeof(*last_path)); /* from 1 */
	struct profile_tree joined = *tree;

	joined.frame_count = count;
	joined.paths = alloc_zeroed(tree->path_count, sizeof(*joined.paths));
	for (uint32_t i = 0; i < tree->path_count; i++) {
		uint64_t value = tree->paths[i].values[metric];

		joined.paths[i] = tree->paths[i];
		joined.paths[i].frame = numbers[tree->paths[i].frame];
		for (uint32_t at = i; value && at != NO_PARENT; at = tree->paths[at].parent) {
			uint32_t frame = tree->paths[at].frame, number = numbers[frame];

			/* A recursion can be inlined into itself. */
			costs[number].self += last_path[number] == i + 1 ? 0 : value;
			last_path[number] = i + 1;
			if (!tree->frames[frame].is_inlined)
				break;
		}
	}

	struct flat_row *rows = tree_flatten(&joined, metric);

	for (size_t i = 0; i < count; i++) {
		costs[i].direct = rows[i].self;
		costs[i].total = rows[i].total;
	}
	free(rows);
	free(joined.paths);
	free(last_path);
	return costs;
}

static void add_costs(struct maker *maker, size_t slot)
{
	const struct profile_tree *tree = maker->tree;
	size_t metric = maker->metrics[slot];
	struct annotation_cost *of_functions =
		sum_costs(tree, metric, maker->function_of, maker->functions.count);
	struct annotation_cost *of_sites =
		sum_costs(tree, metric, maker->site_of, maker->sites.count);

	maker->annotations->metrics[slot] = tree->metrics[metric];
	maker->annotations->wholes[slot] = tree_total(tree, metric);
	for (size_t i = 0; i < maker->functions.count; i++)
		((struct function *)maker->functions.items[i])->annotation.costs[slot] =
			of_functions[i];
	for (size_t i = 0; i < maker->sites.count; i++) {
		struct site *site = maker->sites.items[i];

		site->row.costs[slot] = of_sites[i];
		/* The code without a line comes last. */
		site->part->weight += !slot && site->key.second ? of_sites[i].total + 1 : 0;
	}
	free(of_sites);
	free(of_functions);
}

static int falling(uint64_t left, uint64_t right)
{
	return (left < right) - (left > right);
}

static int compare_sites(const void *left_site, const void *right_site)
{
	const struct site *left = *(struct site *const *)left_site;
	const struct site *right = *(struct site *const *)right_site;
	int order = falling(left->part->weight, right->part->weight);

	order = order ? order : falling(right->key.first, left->key.first);
	return order ? order : falling(right->key.second, left->key.second);
}

static int compare_functions(const void *left_function, const void *right_function)
{
	const struct function *left = *(struct function *const *)left_function;
	const struct function *right = *(struct function *const *)right_function;
	int order = falling(left->annotation.is_named, right->annotation.is_named);

	order = order ? order
		      : falling(left->annotation.costs[0].total, right->annotation.costs[0].total);
	return order ? order : falling(right->number, left->number);
}

static bool has_share(const struct annotation_cost *part, const struct annotation_cost *whole,
		      double share)
{
	for (size_t i = 0; i < ANNOTATION_METRICS; i++) {
		if (part[i].total && (double)part[i].total >= share * (double)whole[i].total)
			return true;
	}
	return false;
}

static bool defines(const char *text, const char *name)
{
	for (const char *at = text; *name && (at = strstr(at, name)); at++) {
		const char *after = at + strlen(name);

		after += strspn(after, " ");
		if ((at == text || !spelling_is_word(at[-1])) && *after && strchr("(<[", *after))
			return true;
	}
	return false;
}

/* The nearest line at or above the site that looks like the function's head; or NULL. */
static const struct text_entry *find_start(const struct function *function, const struct site *site)
{
	char *name = frame_bare_name(function->frame);
	const struct text_entry *at = site->entry;
	bool is_found;

	while (!(is_found = defines(at->text, name)) && at > site->run->entries &&
	       !at->follows_gap && site->entry - at < FARTHEST_START)
		at--;
	free(name);
	return is_found ? at : NULL;
}

/* Rows of one part, as they are added. */
struct excerpt {
	const struct maker *maker;
	struct annotation *annotation;
	const struct site *site;        /* the latest that has a row */
	const struct text_entry *entry; /* likewise; NULL if that row has no text */
};

static void add_row(struct excerpt *excerpt, struct annotation_row row,
		    const struct text_entry *entry, bool follows_gap)
{
	row.follows_gap = follows_gap;
	*ARRAY_APPEND(excerpt->annotation->rows, excerpt->annotation->row_count) = row;
	excerpt->entry = entry;
}

/* The texts from `first` to `last`, which are in the same run as the site's. */
static void add_texts(struct excerpt *excerpt, const struct site *site,
		      const struct text_entry *first, const struct text_entry *last)
{
	for (const struct text_entry *at = first; at <= last; at++) {
		const struct site *own = map_find(&excerpt->maker->sites,
						  (struct key){ site->key.first, at->place });
		struct annotation_row row = { .text = at->text };

		if (own)
			row = own->row;
		else if (site->row.vaddr)
			row.vaddr = at->place;
		else
			row = (struct annotation_row){ site->row.file, (int)at->place,
						       .text = at->text };
		add_row(excerpt, row, at,
			excerpt->site &&
				(!excerpt->entry || excerpt->entry + 1 != at || at->follows_gap));
		excerpt->site = site;
	}
}

/* Up to the end of a function, if that comes first, and never as far as `limit`. */
static void add_lines_after(struct excerpt *excerpt, const struct text_entry *limit)
{
	const struct text_entry *first = excerpt->entry, *last = first;

	if (!first)
		return;
	limit = limit ? limit : excerpt->site->run->entries + excerpt->site->run->count;
	while (last - first < CONTEXT && last + 1 < limit && !last[1].follows_gap &&
	       *last->text != '}')
		last++;
	add_texts(excerpt, excerpt->site, first + 1, last);
}

static void add_lines_up_to(struct excerpt *excerpt, const struct site *site)
{
	const struct text_entry *first = site->entry, *before = excerpt->entry;
	bool is_near = before && site->entry - before <= SHORT_GAP;

	while (first > site->run->entries && first - 1 != before && !first->follows_gap &&
	       (is_near || site->entry - first < CONTEXT))
		first--;
	add_lines_after(excerpt, first);
	add_texts(excerpt, site, first, site->entry);
}

static void add_site_row(struct excerpt *excerpt, const struct function *function,
			 const struct site *site)
{
	if (excerpt->site && excerpt->site->part != site->part) {
		add_lines_after(excerpt, NULL);
		excerpt->site = NULL;
		excerpt->entry = NULL;
	}
	if (!site->entry) {
		add_row(excerpt, site->row, NULL, excerpt->entry);
		excerpt->site = site;
		return;
	}

	const struct text_entry *start =
		excerpt->site || site->row.vaddr ? NULL : find_start(function, site);

	if (start)
		add_texts(excerpt, site, start, start);
	if (start != site->entry)
		add_lines_up_to(excerpt, site);
}

static void add_annotation(const struct maker *maker, struct function *function)
{
	struct annotations *annotations = maker->annotations;
	struct annotation *annotation = ARRAY_APPEND(annotations->items, annotations->count);
	struct excerpt excerpt = { maker, annotation, NULL, NULL };
	double least_share = function->site_count > MANY_LINES ? LEAST_SHARE : 0;

	*annotation = function->annotation;
	qsort(function->sites, function->site_count, sizeof(struct site *), compare_sites);
	for (size_t i = 0; i < function->site_count; i++) {
		const struct site *site = function->sites[i];

		annotation->omitted += has_share(site->row.costs, annotation->costs, 0);
		if (has_share(site->row.costs, annotation->costs, least_share))
			add_site_row(&excerpt, function, site);
	}
	add_lines_after(&excerpt, NULL);
	for (size_t i = 0; i < annotation->row_count; i++)
		annotation->omitted -= has_share(annotation->rows[i].costs, annotation->costs, 0);
}

static void add_annotations(const struct maker *maker, bool takes_all)
{
	size_t count = maker->functions.count, most = takes_all ? MOST_IN_ALL : MOST_NAMED;
	struct function **order = alloc_zeroed(count, sizeof(struct function *));

	for (size_t i = 0; i < count; i++)
		order[i] = maker->functions.items[i];
	qsort(order, count, sizeof(struct function *), compare_functions);
	for (size_t i = 0; i < count; i++) {
		const struct annotation *annotation = &order[i]->annotation;

		if ((!takes_all && !annotation->is_named) ||
		    !has_share(annotation->costs, annotation->costs, 0))
			continue;
		if (maker->annotations->count < most)
			add_annotation(maker, order[i]);
		else
			maker->annotations->omitted++;
	}
	free(order);
}

void annotations_make(const struct profile_tree *tree, size_t metric,
		      const struct profile_sampling *sampling, const uint8_t *is_named,
		      bool takes_all, struct annotations *annotations)
{
	struct maker maker = {
		.tree = tree,
		.annotations = annotations,
		.metrics = { metric },
		.function_of = alloc_zeroed(tree->frame_count, sizeof(*maker.function_of)),
		.site_of = alloc_zeroed(tree->frame_count, sizeof(*maker.site_of)),
	};

	*annotations = (struct annotations){ .metric_count = 1 };
	for (size_t i = 0; takes_all && i < tree->metric_count; i++) {
		if (i != metric && annotations->metric_count < ANNOTATION_METRICS)
			maker.metrics[annotations->metric_count++] = i;
	}
	texts_open(&maker.texts, sampling);
	for (size_t i = 0; i < tree->frame_count; i++)
		add_function(&maker, i, is_named[i]);
	for (size_t i = 0; i < tree->frame_count; i++)
		add_site(&maker, i);
	for (size_t i = 0; i < annotations->metric_count; i++)
		add_costs(&maker, i);
	add_annotations(&maker, takes_all);
	for (size_t i = 0; i < maker.functions.count; i++)
		free(((struct function *)maker.functions.items[i])->sites);
	map_free(&maker.functions);
	map_free(&maker.sites);
	map_free(&maker.parts);
	texts_close(&maker.texts);
	free(maker.site_of);
	free(maker.function_of);
}

void annotations_free(struct annotations *annotations)
{
	for (size_t i = 0; i < annotations->count; i++)
		free(annotations->items[i].rows);
	free(annotations->items);
	*annotations = (struct annotations){ 0 };
}

const char *annotation_lack(const struct annotation *annotation)
{
	bool has_lines = false;

	for (size_t i = 0; i < annotation->row_count; i++)
		has_lines |= annotation->rows[i].line > 0;
	if (annotation->has_source)
		return NULL;
	if (!annotation->module || *annotation->module == '[')
		return "Its code is in no file, so it has neither source nor instructions.";
	if (has_lines)
		return "The profile lacks its source: the file could not be read during the run, "
		       "or "
		       "hotter functions took the room.";
	return annotation->has_instructions
		       ? "It has no lines: build it with -g, or install its debug package."
		       : "It has no lines: build it with -g, or install its debug package. Its "
			 "instructions could not be read, or hotter functions took the room.";
}

bool annotation_is_hot(const struct annotation *annotation, const struct annotation_row *row)
{
	return row->costs[0].total &&
	       (double)row->costs[0].total >= HOT_SHARE * (double)annotation->costs[0].total;
}
