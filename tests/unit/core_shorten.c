#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "core/alloc.h"
#include "core/pattern.h"
#include "core/shorten.h"
#include "core/suggestion.h"
#include "core/text.h"

/* As the demanglers, Go's table and perf maps spell them. */
static const struct {
	const char *name, *class, *method;
} samples[] = {
	{ "llvm::DGNode<llvm::DDGNode, llvm::DDGEdge>::findEdgeTo(llvm::DDGNode const&) const",
	  "DGNode", "findEdgeTo" },
	{ "llvm::pdb::Session::search[abi:cxx11](llvm::pdb::Options const&) [clone .isra.0]",
	  "Session", "search" },
	{ "std::operator==<char, std::char_traits<char> >(std::string const&, char const*)", "std",
	  "operator==" },
	{ "std::basic_ostream<char, std::char_traits<char> >::operator<<(decltype(nullptr))",
	  "basic_ostream", "operator<<" },
	{ "app::binary_operator<std::pair<int, long>, std::less<int> >::apply(int, int)",
	  "binary_operator", "apply" },
	{ "v8::(anonymous namespace)::Frame::parse() const::{lambda(void*)#2}::operator()(void*) "
	  "const",
	  "Frame", "parse" },
	{ "non-virtual thunk to llvm::orc::Layer::remove(unsigned long)", "Layer", "remove" },
	{ "<std::io::Adapter<std::sys::Stderr> as core::fmt::Write>::write_char", "Adapter",
	  "write_char" },
	{ "<app::net::Server as app::Service>::call::{{closure}}", "Server", "call" },
	{ "core::ptr::drop_in_place::<core::option::Option<alloc::string::String>>", "ptr",
	  "drop_in_place" },
	{ "github.com/aws/aws-sdk-go/service/ec2.(*FlowLog).SetStatus.func1", "FlowLog",
	  "SetStatus" },
	{ "example.com/lib/tree.(*Map[go.shape.string,example.com/x.T]).Insert", "Map", "Insert" },
	{ "java.lang.String java.util.concurrent.HashMap$Bin.putValue(int, java.lang.Object)",
	  "HashMap$Bin", "putValue" },
	{ "Lorg/springframework/web/servlet/Dispatcher;::doDispatch", "Dispatcher", "doDispatch" },
	{ "py::EventLoop._run_once:/usr/lib/python3.11/asyncio/base_events.py", "EventLoop",
	  "_run_once" },
};

static void assert_stands_for(const char *shown, const char *name, size_t columns)
{
	if (text_width(shown) > columns ||
	    (strcmp(shown, name) != 0 && shortened_fit(shown, name) == FIT_NONE))
		fail_msg("in %zu columns, %s does not stand for %s", columns, shown, name);
}

static void the_method_and_then_its_class_outlast_the_rest_in_every_language(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
		for (size_t columns = 8; columns <= strlen(samples[i].name); columns++) {
			char *shown = shorten_name(samples[i].name, columns);

			/* Without its suffix, a clone has its function's whole name. */
			if (strncmp(shown, samples[i].name, strlen(shown)) != 0)
				assert_stands_for(shown, samples[i].name, columns);
			if ((columns >= strlen(samples[i].method) + 2 &&
			     !strstr(shown, samples[i].method)) ||
			    (columns >= 40 && !strstr(shown, samples[i].class)))
				fail_msg("in %zu columns: %s", columns, shown);
			free(shown);
		}
	}
}

static void names_that_would_read_alike_keep_what_tells_them_apart(void **state)
{
	static const char *const cases[][3] = {
		{ "Apple", "(int)", "db::Log<Apple..>::add(int)" },
		{ "Orange", "(int)", "db::Log<Orange..>::add(int)" },
		{ "Apple", "(int)", "db::Log<Apple..>::add(int)" },
		{ "Apple", "(long)", "db::Log<..>::add(long)" },
	};
	char *names[ARRAY_SIZE(cases)];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		names[i] =
			alloc_printf("db::Log<%s, %0100000d>::add%s", cases[i][0], 1, cases[i][1]);
	shorten_names(names, ARRAY_SIZE(names), 40);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_string_equal(names[i], cases[i][2]);
		free(names[i]);
	}
}

static void instantiations_that_differ_in_several_places_all_read_differently(void **state)
{
	static const char *const types[] = { "int", "long", "app::Key", "app::Value*" };
	char *names[64], *shown[ARRAY_SIZE(names)];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		names[i] =
			alloc_printf("std::map<%s, %s, std::less<%080d> >::find(%s, X%080d) const",
				     types[i % 4], types[i / 4 % 4], 1, types[i / 16], 2);
		shown[i] = alloc_string(names[i]);
	}
	shorten_names(shown, ARRAY_SIZE(shown), BRIEF_NAME_WIDTH);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		assert_stands_for(shown[i], names[i], BRIEF_NAME_WIDTH);
		assert_non_null(strstr(shown[i], "find"));
		for (size_t j = i + 1; j < ARRAY_SIZE(names); j++)
			assert_string_not_equal(shown[i], shown[j]);
		free(shown[i]);
		free(names[i]);
	}
}

static void a_shortened_name_does_not_stand_for_its_overload_too(void **state)
{
	static const char *const whole[] = {
		"app::parse(std::__cxx11::basic_string<char, std::char_traits<char> > const&, "
		"Options const&, Limits const&)",
		"app::parse(int)",
		"app::parse()",
		"app::Cache<std::string, std::vector<int> "
		">::lookup(std::__cxx11::basic_string<char> const&)",
		"app::Cache<int, std::__cxx11::basic_string<char> >::lookup(int const&)",
	};

	(void)state;
	for (size_t columns = 20; columns <= BRIEF_NAME_WIDTH; columns++) {
		char *shown[ARRAY_SIZE(whole)];

		for (size_t i = 0; i < ARRAY_SIZE(whole); i++)
			shown[i] = alloc_string(whole[i]);
		shorten_names(shown, ARRAY_SIZE(shown), columns);
		if (columns == BRIEF_NAME_WIDTH)
			assert_string_equal(shown[0], "app::parse(..basic_string..)");
		for (size_t i = 0; i < ARRAY_SIZE(whole); i++) {
			assert_stands_for(shown[i], whole[i], columns);
			for (size_t j = 0; columns >= 32 && j < ARRAY_SIZE(whole); j++) {
				if (j != i && shortened_fit(shown[i], whole[j]) != FIT_NONE)
					fail_msg("%s stands for %s too", shown[i], whole[j]);
			}
			free(shown[i]);
		}
	}
}

static void any_text_comes_out_escaped_and_within_its_columns(void **state)
{
	static const char *const pieces[] = {
		"<",  ">", "(",    ")",    "[",        "]",       "{",        "}",     "::",    ":",
		".",  "/", " ",    "->",   "operator", " as ",    " [clone ", "py::",  "usdt:", ",",
		"名", "é", "\033", "\xff", "word",     "+0x4c40", "func1",    ".isra",
	};
	unsigned seed = 17;

	(void)state;
	for (int round = 0; round < 3000; round++) {
		size_t columns = 4 + (size_t)rand_r(&seed) % 40;
		char *names[3] = { NULL };

		/* Each is the one before with more at its end, so that they tend to read alike. */
		for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
			struct text_buffer name;

			fputs(i ? names[i - 1] : "", text_buffer_open(&name));
			for (int count = rand_r(&seed) % 12; count > 0; count--)
				fputs(pieces[(size_t)rand_r(&seed) % ARRAY_SIZE(pieces)],
				      name.stream);
			names[i] = text_buffer_close(&name);
		}
		shorten_names(names, ARRAY_SIZE(names), columns);
		for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
			char *escaped = text_escape(names[i]);

			assert_string_equal(names[i], escaped);
			assert_in_range(text_width(names[i]), 0, columns);
			free(escaped);
			free(names[i]);
		}
	}
}

static void a_suggestion_shows_the_word_in_which_it_differs_from_what_was_typed(void **state)
{
	char *typed = alloc_printf("Log<Aple, %0100d>::add(int)", 1);
	char *name = alloc_printf("Log<Apple, %0100d>::add(int)", 1);
	char *phrase = near_misses_among(typed, (const char *const *)&name, 1);

	(void)state;
	assert_string_equal(phrase, "'Log<Apple..>::add(int)'");
	free(phrase);
	free(name);
	free(typed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_method_and_then_its_class_outlast_the_rest_in_every_language),
		cmocka_unit_test(names_that_would_read_alike_keep_what_tells_them_apart),
		cmocka_unit_test(instantiations_that_differ_in_several_places_all_read_differently),
		cmocka_unit_test(a_shortened_name_does_not_stand_for_its_overload_too),
		cmocka_unit_test(any_text_comes_out_escaped_and_within_its_columns),
		cmocka_unit_test(
			a_suggestion_shows_the_word_in_which_it_differs_from_what_was_typed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
