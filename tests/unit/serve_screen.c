#include <pty.h>
#include <sys/wait.h>

#include <curses.h>

#include "keyed.h"
#include "lined.h"
#include "profile/tree.h"
#include "serve/tui/draw.h"
#include "serve/tui/keys.h"
#include "serve/tui/panels.h"
#include "serve/tui/terminal.h"

#define STEPS 1500

static const char *const names[] = {
	"b",    "a\n\033[2J", "漢字漢字漢字漢字漢字漢字",
	"\xff", "b",          "std::vector<std::pair<int, long>>::push_back(int const&)"
};

static void fill_tree(struct profile_tree *tree, const char *first_metric, size_t count)
{
	const char *const metrics[] = { first_metric, "wall-ns" };
	struct tree_builder builder;
	uint32_t path = NO_PARENT;

	tree_builder_open(&builder, tree, metrics, ARRAY_SIZE(metrics));
	for (size_t i = 0; i < count; i++) {
		path = tree_add_path(&builder, path,
				     tree_add_frame(&builder, names[i], "/opt/prog", i),
				     tree_add_task(&builder, 1, 2, "prog", "worker"));
		tree_add_values(&builder, path, (uint64_t[]){ i, 100 * i });
	}
	tree_builder_close(&builder);
}

/* Function i has i + 1 calls, which take less the more they are. */
static struct profile profile_of(size_t count)
{
	struct profile profile = make_profile("cycles,-instructions,page-faults");

	for (size_t i = 0; i < count; i++) {
		struct profile_function *function = add_function(&profile, names[i]);

		function->vaddr = i;
		for (size_t call = 0; call <= i; call++)
			ADD_CALL(&profile, &function->tally, 1000000 >> i, 0, 0, 1000000 >> 2 * i);
		ADD_CALL(&profile, add_thread(&profile, function, 2), 5);
	}
	fill_tree(&profile.calls, "calls", count);
	return profile;
}

static void take(struct screen *screen, struct profile profile)
{
	state_take(screen, &profile);
}

static const char *sorted_name(const struct screen *screen)
{
	const struct columns *columns = &screen->listing.columns;

	return screen->sort_column < columns->count ? columns->items[screen->sort_column].name : "";
}

static void sort_by(struct screen *screen, const char *name)
{
	while (strcmp(sorted_name(screen), name) != 0)
		keys_press(screen, KEY_RIGHT);
}

static void the_selection_stays_on_its_function_and_the_order_on_its_column(void **state)
{
	struct profile throttled = profile_of(5);
	const struct output_options options = { 0 };
	struct screen screen;

	(void)state;
	state_open(&options, &screen);
	take(&screen, profile_of(3));
	assert_string_equal(sorted_name(&screen), "wall");
	sort_by(&screen, "calls");
	assert_int_equal(screen.listing.items[0].index, 2);
	keys_press(&screen, KEY_END);
	take(&screen, profile_of(5));
	assert_int_equal(state_cursor(&screen), 4);
	assert_int_equal(screen.listing.items[4].index, 0);

	sort_by(&screen, "page-faults.mean");

	size_t column = screen.sort_column;

	throttled.functions[0].estimate.unobserved = 0.5;
	take(&screen, throttled);
	assert_int_equal(screen.sort_column, column + 1);
	state_close(&screen);
}

static void the_filter_takes_a_glob_or_a_part_of_a_name(void **state)
{
	struct profile profile = profile_of(ARRAY_SIZE(names));

	(void)state;
	for (const char *const *text = (const char *[]){ "PUSH*", "vec*back", "[2J", NULL }; *text;
	     text++) {
		struct rows listing;

		rows_build(&profile, &(struct view_options){ 0 }, &listing);
		listing_filter(&listing, *text);
		assert_int_equal(listing.count, 1);
		rows_free(&listing);
	}
	profile_free(&profile);
}

static void a_function_without_a_figure_is_last_in_either_order(void **state)
{
	struct profile profile = profile_of(2);
	struct rows listing;

	(void)state;
	add_function(&profile, "running")->tally.calls = 1;
	rows_build(&profile, &(struct view_options){ 0 }, &listing);
	listing_sort(&listing, 0, false);
	assert_int_equal(listing.items[0].index, 0);
	assert_string_equal(listing.items[2].name, "running");
	listing_sort(&listing, 0, true);
	assert_int_equal(listing.items[0].index, 1);
	assert_string_equal(listing.items[2].name, "running");
	rows_free(&listing);
	profile_free(&profile);
}

static void assert_panel(const struct screen *screen, const char *held, const char *lacked)
{
	char *text = panel_text(screen, 100);

	assert_holds(text, held);
	assert_lacks(text, lacked);
	free(text);
}

static void keys_stay_under_their_function_and_can_be_found_and_opened(void **state)
{
	struct profile profile = keyed_profile("arg1");
	const struct output_options options = { 0 };
	struct screen screen;

	(void)state;
	for (uint64_t i = 1; i <= 30; i++)
		add_keyed(&profile, figure_printf("%zu", i).text, 1, 1000 * i);
	add_wait(add_explained(&profile, 900), 900, "sleep", 1, "nap foo serve main");
	ADD_CALL(&profile, &add_function(&profile, "bar")->tally, 25500);
	state_open(&options, &screen);
	take(&screen, profile);
	assert_string_equal(screen.listing.items[1].name, "30");
	assert_string_equal(screen.listing.items[22].name, "bar");
	keys_press(&screen, 'o');
	assert_string_equal(screen.listing.items[0].name, "bar");
	assert_string_equal(screen.listing.items[2].name, "11");
	assert_string_equal(screen.listing.items[22].name, "(10 more keys)");
	keys_press(&screen, KEY_END);
	keys_press(&screen, '\n');
	assert_panel(&screen, "why: 100% sleep", "more keys");
	for (const char *key = "/7\nj\n"; *key; key++)
		keys_press(&screen, *key);
	assert_int_equal(screen.listing.count, 4);
	assert_panel(&screen, "7\na key of foo\n", "Keys");
	assert_panel(&screen, "nap ← foo", "Threads");
	for (const char *key = "\033j\n"; *key; key++)
		keys_press(&screen, *key);
	assert_panel(&screen, "17\na key of foo\n", "nap");
	state_close(&screen);
}

static void keys_show_the_samples_lines_their_inlined_functions_and_their_source(void **state)
{
	struct profile profile = lined_profile();
	const struct output_options options = { 0 };
	struct screen screen;

	(void)state;
	state_open(&options, &screen);
	take(&screen, profile);
	assert_string_equal(screen.listing.items[0].name, "hot");
	keys_press(&screen, 'a');
	assert_panel(&screen, "60.0% 60.0% 60 > 12 mix(data);", "return x * x");
	keys_press(&screen, 'a');
	keys_press(&screen, 'I');
	assert_string_equal(screen.listing.items[0].name, "mix");
	assert_string_equal(screen.listing.items[0].qualifier, " (inlined) in prog");
	keys_press(&screen, 'l');
	assert_string_equal(screen.listing.items[0].qualifier,
			    " (inlined) at lib/util.h:3 in prog");
	keys_press(&screen, 'a');
	assert_panel(&screen, "> 3 return x * x;", "mix(data)");
	state_close(&screen);
}

static size_t below(unsigned *seed, size_t limit)
{
	return (size_t)rand_r(seed) % limit;
}

static void take_any(struct screen *screen, unsigned *seed)
{
	struct profile profile = profile_of(below(seed, ARRAY_SIZE(names) + 1));

	for (size_t i = 0; profile.function_count > 2 && i < ARRAY_SIZE(names); i++) {
		add_keyed(&profile, names[i], i, 100);
		add_wait(add_explained(&profile, 100), i, names[i], i, names[i]);
	}
	profile.resets = below(seed, 2);
	profile.sampling.event = alloc_string("cpu-clock");
	fill_tree(&profile.sampling.tree, "samples", below(seed, ARRAY_SIZE(names) + 1));
	profile.final = false;
	fill_tree(&profile.sampling.by_address, "samples", profile.sampling.tree.frame_count);
	take(screen, profile);
}

static void wander(const struct output_options *options, unsigned seed)
{
	static const int keys[] = { KEY_UP,    KEY_DOWN, KEY_LEFT, KEY_RIGHT, KEY_NPAGE,
				    KEY_PPAGE, KEY_END,  KEY_HOME, '\n',      '\n',
				    '\033',    '\b',     '/',      '?',       'n',
				    'o',       'i',      'v',      'e',       'd',
				    'b',       0xe6,     'a',      'l',       'I' };
	static const unsigned short sizes[] = { 1, 2, 3, 6, 7, 8, 24, 80, 200 };
	struct screen screen;

	state_open(options, &screen);
	take_any(&screen, &seed);
	for (int step = 0; step < STEPS; step++) {
		struct winsize window = { .ws_row = sizes[below(&seed, ARRAY_SIZE(sizes) - 2)],
					  .ws_col = sizes[below(&seed, ARRAY_SIZE(sizes))] };

		ioctl(STDIN_FILENO, TIOCSWINSZ, &window);
		if (below(&seed, 10) == 0)
			take_any(&screen, &seed);
		keys_press(&screen, keys[below(&seed, ARRAY_SIZE(keys))]);
		draw_screen(&screen);
	}
	state_close(&screen);
}

static _Noreturn void wander_in_terminal(int stderr_fd)
{
	dup2(stderr_fd, STDERR_FILENO);
	setenv("TERM", "xterm", 1);
	if (terminal_open())
		_exit(1);
	wander(&(struct output_options){ 0 }, 1);
	wander(&(struct output_options){ .view.columns = "all,-wall" }, 3);
	wander(&(struct output_options){ .view = { .by = "thread", .charge_system = true } }, 2);
	terminal_close();
	_exit(0);
}

/* The sanitizers judge the memory, and the terminal's end what is sent. */
static void any_keys_in_any_window_draw_safely(void **state)
{
	int stderr_fd = dup(STDERR_FILENO), terminal, status;
	pid_t child = forkpty(&terminal, NULL, NULL, NULL);
	struct text_buffer sent;
	char bytes[65536];

	(void)state;
	if (child == 0)
		wander_in_terminal(stderr_fd);
	text_buffer_open(&sent);
	for (ssize_t length; (length = read(terminal, bytes, sizeof(bytes))) > 0;)
		fwrite(bytes, 1, (size_t)length, sent.stream);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	assert_non_null(strstr(text_buffer_close(&sent), "\\n\\x1b[2J"));
	assert_null(strchr(sent.text, '\xff'));
	free(sent.text);
	close(terminal);
	close(stderr_fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_selection_stays_on_its_function_and_the_order_on_its_column),
		cmocka_unit_test(the_filter_takes_a_glob_or_a_part_of_a_name),
		cmocka_unit_test(a_function_without_a_figure_is_last_in_either_order),
		cmocka_unit_test(keys_stay_under_their_function_and_can_be_found_and_opened),
		cmocka_unit_test(
			keys_show_the_samples_lines_their_inlined_functions_and_their_source),
		cmocka_unit_test(any_keys_in_any_window_draw_safely),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
