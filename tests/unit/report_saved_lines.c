/* The tree by address: what is made of it, saved of it, and exported. */
#include <inttypes.h>

#include "profile/interval.h"
#include "profile/read.h"
#include "profile/runs.h"
#include "profile/tree_lines.h"
#include "trees.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define SEEDS 40
#define STACKS 30
#define MAX_DEPTH 4
#define FUNCTIONS 4
#define LISTED_VADDR 0x100
#define ALL_DETAILS (DETAIL_INLINED | DETAIL_LINES | DETAIL_INSTRUCTIONS)
#define LONG_TYPE "std::vector<std::pair<std::string, 関数>, std::allocator<std::string> >"
#define OTHER_TYPE "std::map<int, std::basic_string<char, std::char_traits<char> > >"

static const char *const metrics[] = { "samples", "cpu-ns", OFF_CPU_METRIC };
static const char *const names[] = {
	"main",
	OTHER_TYPE "::at(int)",
	LONG_TYPE "::size()",
	"f(" OTHER_TYPE ", " LONG_TYPE ")",
	OTHER_TYPE "::find(\"\\\n)",
	"g<" LONG_TYPE ", " OTHER_TYPE ">(" OTHER_TYPE " const&)",
	"",
};
static const char *const files[] = { "/src/a.c", "b \"]}.h", NULL };

struct stack {
	struct profile_frame frames[MAX_DEPTH];
	struct profile_line lines[MAX_DEPTH][MAX_DEPTH];
	size_t depth;
	int tid;
	uint64_t values[ARRAY_SIZE(metrics)];
};

static size_t below(size_t bound)
{
	return (size_t)lrand48() % bound;
}

static void make_stack(struct stack *stack)
{
	*stack = (struct stack){ .depth = 1 + below(MAX_DEPTH), .tid = 1 + (int)below(2) };
	for (size_t i = 0; i < stack->depth; i++) {
		size_t function = below(FUNCTIONS), count = below(MAX_DEPTH);
		uint64_t vaddr = LISTED_VADDR * function;

		stack->frames[i] = (struct profile_frame){ .name = (char *)names[function],
							   .module = (char *)PROGRAM,
							   .vaddr = vaddr,
							   .instruction_vaddr = vaddr + below(3),
							   .lines = stack->lines[i],
							   .line_count = count };
		for (size_t j = 0; j < count; j++)
			stack->lines[i][j] = (struct profile_line){
				j + 1 < count ? (char *)names[below(ARRAY_SIZE(names))] : NULL,
				(char *)files[below(ARRAY_SIZE(files))], (int)below(3)
			};
	}
	stack->values[0] = below(4);
	stack->values[1] = stack->values[0] * (below(4) ? 1000 : 999 + below(3));
	stack->values[2] = below(3) ? 0 : 1ULL << below(56);
}

static void add_text(struct profile_listing *listing, uint64_t place, const char *text)
{
	*ARRAY_APPEND(listing->texts, listing->text_count) =
		(struct profile_text){ place, alloc_string(text) };
}

static struct profile profile_of(const struct stack *stacks, size_t count)
{
	struct profile profile = { .final = true, .sampling.event = alloc_string("cpu-clock") };
	struct profile_sampling *sampling = &profile.sampling;
	struct tree_builder builder;

	tree_builder_open(&builder, &sampling->by_address, metrics, ARRAY_SIZE(metrics));
	for (const struct stack *stack = stacks; stack < stacks + count; stack++) {
		uint32_t task = tree_add_task(&builder, 1, stack->tid, "prog", NULL),
			 path = NO_PARENT;

		for (size_t i = 0; i < stack->depth; i++)
			path = tree_add_path(&builder, path,
					     tree_copy_frame(&builder, &stack->frames[i]), task);
		tree_add_values(&builder, path, stack->values);
	}
	tree_builder_close(&builder);
	tree_lines(&sampling->by_address, 0, &sampling->tree);

	struct profile_listing *listing = ARRAY_APPEND(sampling->listings, sampling->listing_count);

	*listing =
		(struct profile_listing){ .module = alloc_string(PROGRAM), .vaddr = LISTED_VADDR };
	add_text(listing, LISTED_VADDR + count, "ret");
	return profile;
}

static void make_stacks(long seed, struct stack *stacks)
{
	srand48(seed);
	for (size_t i = 0; i < STACKS; i++)
		make_stack(&stacks[i]);
}

/* Stacks as text, each with its values. */
struct spelled {
	char *text;
	uint64_t values[ARRAY_SIZE(metrics)];
};

static int compare_spelled(const void *left, const void *right)
{
	return strcmp(((const struct spelled *)left)->text, ((const struct spelled *)right)->text);
}

/* Frees the texts. */
static char *add_up(struct spelled *all, size_t count)
{
	struct text_buffer sums;

	text_buffer_open(&sums);
	qsort(all, count, sizeof(*all), compare_spelled);
	for (size_t i = 0; i < count; i++) {
		const uint64_t *values = all[i].values;

		if (i + 1 < count && compare_spelled(&all[i], &all[i + 1]) == 0) {
			for (size_t j = 0; j < ARRAY_SIZE(metrics); j++)
				all[i + 1].values[j] += values[j];
		} else if (values[0] || values[1] || values[2]) {
			fprintf(sums.stream, "%s %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
				all[i].text, values[0], values[1], values[2]);
		}
		free(all[i].text);
	}
	return text_buffer_close(&sums);
}

static void spell_frame(FILE *out, const char *name, bool is_inlined,
			const struct profile_line *line, uint64_t vaddr)
{
	fprintf(out, ";%s%s@%" PRIx64, name, is_inlined ? " inlined" : "", vaddr);
	if (line)
		fprintf(out, " %s:%d", line->file, line->line);
}

/* What profile/tree_lines.h promises, straight from the stacks. */
static char *expected(const struct stack *stacks, size_t count, unsigned details, bool was_saved)
{
	struct spelled all[STACKS];

	for (size_t i = 0; i < count; i++) {
		struct text_buffer text;

		fprintf(text_buffer_open(&text), "%d", stacks[i].tid);
		for (const struct profile_frame *frame = stacks[i].frames;
		     frame < stacks[i].frames + stacks[i].depth; frame++) {
			bool has_address = details & DETAIL_INSTRUCTIONS &&
					   (!was_saved || frame->vaddr == LISTED_VADDR);
			size_t own = details & DETAIL_INLINED && frame->line_count
					     ? frame->line_count - 1
					     : 0;

			for (size_t j = own + 1; j--;) {
				const struct profile_line *line = &frame->lines[j];

				spell_frame(text.stream, j == own ? frame->name : line->inlined,
					    j != own,
					    details & DETAIL_LINES && line->file && line->line
						    ? line
						    : NULL,
					    has_address ? frame->instruction_vaddr : 0);
			}
		}
		all[i].text = text_buffer_close(&text);
		memcpy(all[i].values, stacks[i].values, sizeof(all[i].values));
	}
	return add_up(all, count);
}

static void assert_has_stacks(const struct profile *profile, unsigned details, char *wanted)
{
	struct profile_tree tree;

	tree_lines(&profile->sampling.by_address, details, &tree);

	struct spelled *all = alloc_zeroed(tree.path_count, sizeof(*all));

	for (size_t i = 0; i < tree.path_count; i++) {
		const struct profile_path *path = &tree.paths[i];
		const struct profile_frame *frame = &tree.frames[path->frame];
		struct text_buffer text;

		if (path->parent == NO_PARENT)
			fprintf(text_buffer_open(&text), "%d", tree.tasks[path->task].tid);
		else
			fputs(all[path->parent].text, text_buffer_open(&text));
		spell_frame(text.stream, frame->name, frame->is_inlined, frame->lines,
			    frame->instruction_vaddr);
		all[i].text = text_buffer_close(&text);
		memcpy(all[i].values, path->values, sizeof(all[i].values));
	}

	char *seen = add_up(all, tree.path_count);

	assert_string_equal(seen, wanted);
	free(seen);
	free(wanted);
	free(all);
	profile_tree_free(&tree);
}

static int read_text(const char *text, struct profile *profile)
{
	FILE *in = fmemopen((void *)text, strlen(text), "r");
	int error = profile_read_stream(in, "the file", profile);

	fclose(in);
	return error;
}

static void each_tree_of_lines_has_the_stacks_that_were_sampled(void **state)
{
	struct stack stacks[STACKS];

	for (long seed = 0; seed < SEEDS; seed++) {
		unsigned details = (unsigned)seed & ALL_DETAILS;

		make_stacks(seed, stacks);

		struct profile profile = profile_of(stacks, STACKS);

		assert_has_stacks(&profile, details, expected(stacks, STACKS, details, false));
		profile_free(&profile);
	}
}

static void a_saved_profile_keeps_every_line_and_the_addresses_that_are_listed(void **state)
{
	struct stack stacks[STACKS];

	for (long seed = 0; seed < SEEDS; seed++) {
		make_stacks(seed, stacks);

		struct profile profile = profile_of(stacks, STACKS), reread;
		char *saved = render("json", &profile);

		assert_int_equal(read_text(saved, &reread), 0);
		assert_has_stacks(&reread, ALL_DETAILS,
				  expected(stacks, STACKS, ALL_DETAILS, true));

		char *again = render("json", &reread);

		assert_string_equal(again, saved);
		assert_int_equal(count_matches(strstr(saved, "\"lines\""), "char_traits"), 0);
		free(again);
		free(saved);
		profile_free(&reread);
		profile_free(&profile);
	}
}

static void an_interval_has_the_later_stacks_and_a_sum_of_runs_has_all(void **state)
{
	const size_t half = STACKS / 2 - 1;
	struct stack stacks[STACKS];

	for (long seed = 0; seed < SEEDS / 4; seed++) {
		make_stacks(seed, stacks);

		struct profile first = profile_of(stacks, half), all = profile_of(stacks, STACKS);
		struct profile rest = profile_of(stacks + half, STACKS - half), interval,
			       sum = { 0 };

		profile_interval(&first, &all, &interval);
		profile_free(&all);
		assert_has_stacks(&interval, ALL_DETAILS,
				  expected(stacks + half, STACKS - half, ALL_DETAILS, false));
		assert_string_equal(interval.sampling.listings[0].texts[0].text, "ret");
		profile_add_run(&sum, &rest);
		profile_add_run(&sum, &first);
		assert_has_stacks(&sum, ALL_DETAILS, expected(stacks, STACKS, ALL_DETAILS, false));

		char *saved = render("json", &sum);

		assert_holds(saved, "\"lines\":");
		assert_holds(saved, "\"text\":{\"0x10e\":\"ret\",\"0x110\":\"ret\"}}]");
		free(saved);
		profile_free(&interval);
		profile_free(&sum);
	}
}

static void lines_that_do_not_add_up_to_the_tree_are_not_saved(void **state)
{
	struct stack stacks[STACKS];

	make_stacks(1, stacks);

	struct profile profile = profile_of(stacks, STACKS);

	profile.sampling.tree.paths[0].values[0]++;

	char *saved = render("json", &profile);

	assert_lacks(saved, "\"lines\"");
	free(saved);
	profile_free(&profile);
}

/* main has 1 sample, and work 4. */
#define DOCUMENT                                                                                   \
	"{\"format\":\"pmbpf\",\"version\":1,\"final\":true,\"events\":{},\"functions\":[],"       \
	"\"sampling\":{\"event\":\"cpu-clock\",\"tree\":{\"metrics\":[\"samples\",\"cpu-ns\"],"    \
	"\"frames\":[{\"name\":\"main\",\"module\":\"/p\"},{\"name\":\"work\",\"module\":\"/"      \
	"p\"}],"                                                                                   \
	"\"tasks\":[{}],\"paths\":[[null,0,0,1,10],[0,1,0,4,40]]},"                                \
	"\"lines\":{\"files\":[\"a.c\",\"=b;.h\"],\"names\":%s,\"places\":%s,\"paths\":%s},"       \
	"\"listings\":%s}}"
#define NAMES "[[\"re\",[1,0,4]]]"
#define PLACES "[[0,3],[0,7],[1,20,2,1]]"
#define PATHS "[[[0,0],[0,null,1]],[[0,1,1],[0,2,3]]]"

struct damage {
	const char *names, *places, *paths, *listings, *complaint;
};

static int read_document(struct damage damage, struct profile *profile)
{
	char *text = alloc_printf(DOCUMENT, damage.names ?: NAMES, damage.places ?: PLACES,
				  damage.paths ?: PATHS, damage.listings ?: "[]");
	int error = read_text(text, profile);

	free(text);
	return error;
}

static void assert_damaged(struct damage damage)
{
	struct messages messages;
	struct profile profile;

	messages_start(&messages);

	int error = read_document(damage, &profile);

	assert_holds(messages_stop(&messages), damage.complaint);
	assert_int_not_equal(error, 0);
}

static void what_is_wrong_is_refused_with_its_place(void **state)
{
	static const struct damage damages[] = {
		{ .names = "[[[2,0,1]]]",
		  .complaint = "name 0 of \"lines\" has a slice of a name" },
		{ .names = "[[\"\"],[[0,0,5]]]",
		  .complaint = "name 1 of \"lines\" has a slice that" },
		{ .names = "[[[0,3,2]]]", .complaint = "lies outside its name" },
		{ .names = "[[7]]", .complaint = "neither text nor a slice" },
		{ .names = "[\"a\"]", .complaint = "\"names\" is missing or wrong" },
		{ .places = "[[0,1],[2,1]]", .complaint = "place 1 of \"lines\" names a file" },
		{ .places = "[[0,-1]]", .complaint = "lacks the number of a line" },
		{ .places = "[[0,1],[0,1,3,0]]", .complaint = "has a name that is not there" },
		{ .places = "[[0,1,2,0]]", .complaint = "does not come before it" },
		{ .places = "[[0,1,null,null,5]]", .complaint = "other than an address" },
		{ .paths = "[[[0,3,1]]]",
		  .complaint = "path 0 of \"lines\" has a part at a place" },
		{ .paths = "[[[0,0,1]],[[1,0,4]]]",
		  .complaint = "path 1 of \"lines\" has a part whose" },
		{ .paths = "[[[0,0,2]]]", .complaint = "holds more than" },
		{ .paths = "[[[0,0,1,9]]]", .complaint = "holds less than" },
		{ .paths = "[[[0,0,\"1\"]]]", .complaint = "other than counts" },
		{ .paths = "[[0]]", .complaint = "without a caller and a place" },
		{ .paths = "[[[0,0,1]]]", .complaint = "has fewer paths" },
		{ .paths = "[[[0,0,1]],[[0,0,4]],[]]",
		  .complaint = "path 2 of \"lines\" is not in" },
		{ .paths = "null", .complaint = "\"lines\" is missing or wrong" },
		{ .listings = "[{\"text\":{}}]", .complaint = "\"listings\"" },
		{ .listings = "[{\"file\":\"a\",\"text\":{\"x\":\"\"}}]",
		  .complaint = "\"listings\"" },
		{ .listings = "[{\"file\":\"a\",\"text\":{\"1\":2}}]",
		  .complaint = "\"listings\"" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(damages); i++)
		assert_damaged(damages[i]);
}

/* Names that each double the one before, or places that are each inlined into it. */
static char *repeat(const char *first, bool doubles_name, size_t count)
{
	struct text_buffer list;

	fprintf(text_buffer_open(&list), "[%s", first);
	for (size_t i = 0; i < count; i++) {
		if (doubles_name)
			fprintf(list.stream, ",[[%zu,0,%zu],[%zu,0,%zu]]", i + 2, 1UL << i, i + 2,
				1UL << i);
		else
			fprintf(list.stream, ",[0,1,18,%zu]", i);
	}
	fputs("]", list.stream);
	return text_buffer_close(&list);
}

static void a_small_file_cannot_ask_for_much_memory(void **state)
{
	char *endless = repeat("[\"x\"]", true, 40), *longest = repeat("[\"x\"]", true, 16);
	char *too_deep = repeat("[0,1]", false, 64), *deep = repeat("[0,1]", false, 63);

	assert_damaged((struct damage){ .names = endless,
					.complaint = "name 17 of \"lines\" is too long" });
	assert_damaged((struct damage){ longest, too_deep,
					.complaint = "place 64 of \"lines\" is inlined too" });
	assert_damaged((struct damage){ longest, deep, "[[[0,63,1],[0,62],[0,61]]]",
					.complaint = "too much memory" });
	free(endless);
	free(longest);
	free(too_deep);
	free(deep);
}

static void listings_are_read_in_any_order(void **state)
{
	struct profile profile;

	assert_int_equal(
		read_document((struct damage){ .listings = "[{\"file\":\"a.c\",\"text\":"
							   "{\"10\":\"}\",\"9\":\"{\"}}]" },
			      &profile),
		0);
	assert_int_equal(profile.sampling.listings[0].texts[0].place, 9);
	assert_string_equal(profile.sampling.listings[0].texts[1].text, "}");
	profile_free(&profile);
}

static void folded_stacks_and_csv_show_lines_and_inlined_frames_only_when_asked(void **state)
{
	struct profile profile;

	assert_int_equal(read_document((struct damage){ 0 }, &profile), 0);
	ASSERT_SHOWS(&profile, "main 1\nmain;work 4\n", .format = "folded");
	ASSERT_SHOWS(&profile, "main;work 1\nmain;work;rework_[i] 3\n", .format = "folded",
		     .view.shows_inlined = true);
	ASSERT_SHOWS(&profile, "main (a.c:3);work (a.c:7) 1\nmain (a.c:3);work (=b:.h:20) 3\n",
		     .format = "folded", .view.by = "line");
	ASSERT_SHOWS(&profile, "main (a.c:3);work (a.c:7);rework (=b:.h:20)_[i] 3\n",
		     .format = "folded", .view = { .by = "line", .shows_inlined = true });
	ASSERT_SHOWS(&profile, "cpu-ns.total\r\n0,true,work,/p,,,,,,4,4,40,40\r\n",
		     .format = "csv");
	ASSERT_SHOWS(&profile, "cpu-ns.total,inlined\r\n0,true,rework,/p,,,,,,3,3,30,30,true\r\n",
		     .format = "csv", .view.shows_inlined = true);
	ASSERT_SHOWS(&profile,
		     "cpu-ns.total,file,line\r\n0,true,work,/p,,,,,,3,3,30,30,\"'=b;.h\",20\r\n",
		     .format = "csv", .view.by = "line");
	ASSERT_SHOWS(&profile, "0,true,main,/p,,,,,,2,,1,1,10,10,,,false\r\n", .format = "csv",
		     .view = { .view = "top-down", .by = "line", .shows_inlined = true });
	profile_free(&profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_tree_of_lines_has_the_stacks_that_were_sampled),
		cmocka_unit_test(
			a_saved_profile_keeps_every_line_and_the_addresses_that_are_listed),
		cmocka_unit_test(an_interval_has_the_later_stacks_and_a_sum_of_runs_has_all),
		cmocka_unit_test(lines_that_do_not_add_up_to_the_tree_are_not_saved),
		cmocka_unit_test(what_is_wrong_is_refused_with_its_place),
		cmocka_unit_test(a_small_file_cannot_ask_for_much_memory),
		cmocka_unit_test(listings_are_read_in_any_order),
		cmocka_unit_test(
			folded_stacks_and_csv_show_lines_and_inlined_frames_only_when_asked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
