#include "profile/frame_pairs.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/lookup.h"
#include "core/str.h"
#include "profile/tree.h"

#define PYTHON_MARK "py::"

/* `JS:*parse /srv/app.js:12:3`, where the star is the tier. Returns false for any other form. */
static bool name_javascript(struct profile_function *row)
{
	if (!starts_with_any(row->name, STRINGS("JS:", "LazyCompile:", "Function:", "Script:",
						"Eval:", "InterpretedFunction:")))
		return false;

	char *whole = row->name, *name = strchr(whole, ':') + 1;

	name += strspn(name, "~^+*'");

	/* Names and paths may both hold spaces. */
	char *place = strstr(name, " /") ?: strrchr(name, ' ');

	if (place)
		*place++ = '\0';
	if (place && *name) {
		for (char *colon;
		     (colon = strrchr(place, ':')) && isdigit((unsigned char)colon[1]);)
			*colon = '\0';
		row->file = alloc_string(place);
	}
	/* Only its line tells an anonymous function from the others of its file. */
	row->name = place && !*name ? alloc_printf("JS: %s", basename(place))
				    : alloc_printf("JS:%s", name);
	free(whole);
	return true;
}

/* `py::parse:/srv/app.py` */
static bool name_python(struct profile_function *row)
{
	char *colon = starts_with(row->name, PYTHON_MARK)
			      ? strchr(row->name + strlen(PYTHON_MARK), ':')
			      : NULL;

	if (colon) {
		row->file = alloc_string(colon + 1);
		*colon = '\0';
	}
	return colon;
}

static void name_generated(struct profile_function *row)
{
	if (name_javascript(row) || name_python(row))
		return;

	/* The JVM names a lambda's class by its address: `App$$Lambda$14/0x00007f3c.run()`. */
	char *address = strstr(row->name, "/0x") ?: strstr(row->name, ".0x");

	if (address) {
		const char *digits = address + strlen("/0x");
		const char *rest = digits + strspn(digits, "0123456789abcdef");

		memmove(address, rest, strlen(rest) + 1);
	}

	/* .NET ends a name with its tier: `void [app] App::Run()[OptimizedTier1]`. */
	char *tier = strrchr(row->name, '[');

	if (tier && tier > row->name && tier[-1] == ')')
		*tier = '\0';
}

/* Go's names have dots and numbers of their own, which are no clone's suffix. */
static void find_go_modules(const struct profile_tree *tree, struct name_index *modules)
{
	for (size_t i = 0; i < tree->frame_count; i++) {
		if (tree->frames[i].module && starts_with(tree->frames[i].name, "runtime."))
			name_index_add(modules, tree->frames[i].module);
	}
}

static void add_row(struct profile *rows, const struct profile_frame *frame,
		    const struct name_index *go_modules)
{
	struct profile_function *row = ARRAY_APPEND(rows->functions, rows->function_count);

	row->name = alloc_string(frame->name);
	row->module = alloc_string(frame->module);
	if (frame->module && strcmp(frame->module, JIT_MODULE) == 0) {
		name_generated(row);
	} else if (!frame->module || name_index_find(go_modules, frame->module) == LOOKUP_NONE) {
		char *name = pairing_source_name(row);

		free(row->name);
		row->name = name;
	}
}

/* Returns each frame's row. Several runs repeat their frames. */
static uint32_t *add_rows(const struct profile_tree *tree, const struct name_index *go_modules,
			  struct profile *rows)
{
	uint32_t *row_of = alloc_zeroed(tree->frame_count, sizeof(*row_of));
	struct tree_builder builder;
	struct profile_tree distinct;

	tree_builder_open(&builder, &distinct, NULL, 0);
	for (size_t i = 0; i < tree->frame_count; i++) {
		const struct profile_frame *frame = &tree->frames[i];

		row_of[i] = tree_add_frame(&builder, frame->name, frame->module, 0);
		if (row_of[i] == rows->function_count)
			add_row(rows, frame, go_modules);
	}
	tree_builder_close(&builder);
	profile_tree_free(&distinct);
	return row_of;
}

static void follow_rows(const struct pair *pairs, size_t count, enum side side, size_t frame_count,
			struct frame_pairs *frames)
{
	const struct profile *rows = &frames->rows[side];
	uint32_t *pair_of_row = alloc_zeroed(rows->function_count, sizeof(*pair_of_row));

	for (uint32_t i = 0; i < count; i++) {
		for (size_t j = 0; j < pairs[i].sides[side].row_count; j++)
			pair_of_row[pairs[i].sides[side].rows[j] - rows->functions] = i;
	}
	for (size_t i = 0; i < frame_count; i++)
		frames->pair_of[side][i] = pair_of_row[frames->pair_of[side][i]];
	free(pair_of_row);
}

struct pair *frame_pairs_find(const struct profile *const profiles[SIDE_COUNT],
			      struct frame_pairs *frames, size_t *count)
{
	static const struct profile_function no_place;
	const struct profile *rows[] = { &frames->rows[SIDE_OLD], &frames->rows[SIDE_NEW] };
	struct name_index go_modules = { 0 };

	*frames = (struct frame_pairs){ 0 };
	for (enum side side = 0; side < SIDE_COUNT; side++)
		find_go_modules(&profiles[side]->sampling.tree, &go_modules);
	for (enum side side = 0; side < SIDE_COUNT; side++)
		frames->pair_of[side] =
			add_rows(&profiles[side]->sampling.tree, &go_modules, &frames->rows[side]);
	name_index_free(&go_modules);

	struct pair *pairs = pairs_of_source_names(rows, count);

	for (enum side side = 0; side < SIDE_COUNT; side++)
		follow_rows(pairs, *count, side, profiles[side]->sampling.tree.frame_count, frames);

	struct pair *whole = ARRAY_APPEND(pairs, *count);

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		whole->sides[side].name = alloc_string(WHOLE_PROGRAM);
		*ARRAY_APPEND(whole->sides[side].rows, whole->sides[side].row_count) = &no_place;
	}
	return pairs;
}

void frame_pairs_free(struct frame_pairs *frames)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		free(frames->pair_of[side]);
		profile_free(&frames->rows[side]);
	}
	*frames = (struct frame_pairs){ 0 };
}
