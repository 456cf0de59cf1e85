/* Properties of random call trees. The truth comes from walking each path to its root. */
#include "profile/tree_flat.h"
#include "report/view/lines.h"
#include "trees.h"

#define TREES 300
#define FRAMES 6
#define COST 1

static uint32_t random_below(uint64_t *seed, uint32_t limit)
{
	*seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return (uint32_t)(*seed >> 33) % limit;
}

/* So few functions make for much recursion. */
static struct profile_tree random_tree(uint64_t *seed, uint32_t most_paths)
{
	struct profile profile = { 0 };
	struct tree_builder builder;

	if (random_below(seed, 2))
		start_calls(&builder, &profile);
	else
		tree_builder_open(&builder, &profile.calls, (const char *[]){ "samples", "cpu-ns" },
				  2);
	for (int i = 0; i < FRAMES; i++)
		tree_add_frame(&builder, (char[]){ (char)('a' + i), '\0' }, i % 2 ? LIBC : PROGRAM,
			       0);
	for (int i = 0; i < 3; i++)
		tree_add_task(&builder, 1 + i / 2, 1 + i, "prog", "worker");
	for (uint32_t left = random_below(seed, most_paths + 1); left--;) {
		uint32_t count = (uint32_t)profile.calls.path_count;
		uint32_t parent =
			count && random_below(seed, 6) ? random_below(seed, count) : NO_PARENT;
		uint32_t task = parent == NO_PARENT ? random_below(seed, 3)
						    : profile.calls.paths[parent].task;
		uint32_t path = tree_add_path(&builder, parent, random_below(seed, FRAMES), task);
		uint64_t count_here = random_below(seed, 4);

		tree_add_values(&builder, path,
				(uint64_t[]){ count_here, count_here * random_below(seed, 1000) });
	}
	tree_builder_close(&builder);
	return profile.calls;
}

static bool passes_through(const struct profile_tree *tree, uint32_t path, const uint8_t *marks)
{
	for (; path != NO_PARENT; path = tree->paths[path].parent) {
		if (marks[tree->paths[path].frame])
			return true;
	}
	return false;
}

static uint64_t total_through(const struct profile_tree *tree, size_t metric, const uint8_t *marks)
{
	uint64_t total = 0;

	for (uint32_t i = 0; i < tree->path_count; i++)
		total += passes_through(tree, i, marks) ? tree->paths[i].values[metric] : 0;
	return total;
}

static struct flat_row row_of(const struct profile_tree *tree, const char *name)
{
	struct flat_row *rows = tree_flatten(tree, COST), row = { 0 };

	for (size_t i = 0; i < tree->frame_count; i++) {
		if (strcmp(tree->frames[i].name, name) == 0)
			row = rows[i];
	}
	free(rows);
	return row;
}

static void charging_keeps_the_total_and_each_other_function_s_total_and_calls(void **state)
{
	(void)state;
	for (uint64_t round = 0, seed = 1; round < TREES; round++) {
		struct profile_tree tree = random_tree(&seed, 200), charged;
		uint8_t marks[FRAMES];

		for (size_t i = 0; i < FRAMES; i++)
			marks[i] = random_below(&seed, 2) ? MARK_CHARGE : 0;
		tree_filter(&tree, marks, false, &charged);
		for (size_t metric = tree_counts_calls(&tree, 0); metric < 2; metric++)
			assert_int_equal(tree_total(&charged, metric), tree_total(&tree, metric));
		for (size_t i = 0; i < FRAMES; i++) {
			struct flat_row before = row_of(&tree, tree.frames[i].name);
			struct flat_row after = row_of(&charged, tree.frames[i].name);

			if (marks[i]) {
				assert_int_equal(after.total, after.self);
				continue;
			}
			assert_int_equal(after.total, before.total);
			assert_int_equal(after.calls, before.calls);
			assert_true(after.self >= before.self);
		}
		profile_tree_free(&charged);
		profile_tree_free(&tree);
	}
}

static void hiding_and_focusing_split_the_total_between_them(void **state)
{
	(void)state;
	for (uint64_t round = 0, seed = 2; round < TREES; round++) {
		struct profile_tree tree = random_tree(&seed, 200), hidden, focused;
		uint8_t hide[FRAMES], focus[FRAMES];

		for (size_t i = 0; i < FRAMES; i++) {
			hide[i] = random_below(&seed, 4) ? 0 : MARK_HIDE;
			focus[i] = hide[i] ? MARK_FOCUS : 0;
		}
		tree_filter(&tree, hide, false, &hidden);
		tree_filter(&tree, focus, true, &focused);
		for (size_t metric = 0; metric < 2; metric++) {
			uint64_t through = total_through(&tree, metric, focus);

			assert_int_equal(tree_total(&focused, metric), through);
			assert_int_equal(tree_total(&hidden, metric),
					 tree_total(&tree, metric) - through);
		}
		profile_tree_free(&focused);
		profile_tree_free(&hidden);
		profile_tree_free(&tree);
	}
}

static void a_recursion_counts_once_in_a_function_s_total(void **state)
{
	(void)state;
	for (uint64_t round = 0, seed = 3; round < TREES; round++) {
		struct profile_tree tree = random_tree(&seed, 200);

		for (size_t i = 0; i < FRAMES; i++) {
			uint8_t marks[FRAMES] = { 0 };

			marks[i] = 1;
			assert_int_equal(row_of(&tree, tree.frames[i].name).total,
					 total_through(&tree, COST, marks));
		}
		profile_tree_free(&tree);
	}
}

static uint64_t own_cost(const struct lines *lines, const char *name, size_t least_depth,
			 size_t most_depth)
{
	uint64_t self = 0;

	for (const struct line *line = lines->items; line && line < lines->items + lines->count;
	     line++) {
		if (line->depth >= least_depth && line->depth <= most_depth &&
		    strcmp(line->frame->name, name) == 0)
			self += line->self;
	}
	return self;
}

static void the_three_views_agree_on_each_function_however_they_are_grouped(void **state)
{
	(void)state;
	for (uint64_t round = 0, seed = 4; round < TREES; round++) {
		/* Small enough that no view leaves out a cost of a function's own. */
		struct profile_tree tree = random_tree(&seed, 9);
		enum grouping by = (enum grouping)random_below(&seed, BY_PROCESS + 1);
		size_t depth = by != BY_FUNCTION;
		struct lines flat, down, up;

		lines_flat(&tree, COST, by, USUAL_WIDTH, &flat);
		lines_nested(&tree, COST, by, VIEW_TOP_DOWN, USUAL_WIDTH, &down);
		lines_nested(&tree, COST, by, VIEW_BOTTOM_UP, USUAL_WIDTH, &up);
		assert_false(down.is_pruned || up.is_pruned);
		for (size_t i = 0; i < FRAMES; i++) {
			const char *name = tree.frames[i].name;
			uint64_t self = 0;

			for (size_t j = 0; j < tree.path_count; j++)
				self += tree.paths[j].frame == i ? tree.paths[j].values[COST] : 0;
			assert_int_equal(own_cost(&flat, name, depth, depth), self);
			assert_int_equal(own_cost(&down, name, depth, SIZE_MAX), self);
			assert_int_equal(own_cost(&up, name, depth, depth), self);
		}
		lines_free(&flat);
		lines_free(&down);
		lines_free(&up);
		profile_tree_free(&tree);
	}
}

static void grouping_keeps_the_total(void **state)
{
	(void)state;
	for (uint64_t round = 0, seed = 5; round < TREES; round++) {
		struct profile_tree tree = random_tree(&seed, 200), grouped;

		tree_group(&tree, (enum grouping)(round % (BY_MODULE + 1)), &grouped);
		assert_int_equal(tree_total(&grouped, COST), tree_total(&tree, COST));
		profile_tree_free(&grouped);
		profile_tree_free(&tree);
	}
}

static void the_builder_gives_equal_items_one_index_and_others_their_own(void **state)
{
	struct profile_tree tree;
	struct tree_builder builder;

	(void)state;
	tree_builder_open(&builder, &tree, NULL, 0);
	for (uint32_t i = 0; i < 20000; i++) {
		uint32_t item = i % 10000;

		assert_int_equal(tree_add_frame(&builder, "f", item % 2 ? LIBC : NULL, item / 2),
				 item);
		assert_int_equal(
			tree_add_task(&builder, 1, (int)item / 2, NULL, item % 2 ? "" : NULL),
			item);
		assert_int_equal(tree_add_path(&builder, item ? item - 1 : NO_PARENT, 0, 0), item);
	}
	tree_builder_close(&builder);
	profile_tree_free(&tree);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			charging_keeps_the_total_and_each_other_function_s_total_and_calls),
		cmocka_unit_test(hiding_and_focusing_split_the_total_between_them),
		cmocka_unit_test(a_recursion_counts_once_in_a_function_s_total),
		cmocka_unit_test(the_three_views_agree_on_each_function_however_they_are_grouped),
		cmocka_unit_test(grouping_keeps_the_total),
		cmocka_unit_test(the_builder_gives_equal_items_one_index_and_others_their_own),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
