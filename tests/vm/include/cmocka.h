/* As much of cmocka as the hook's tests need, for the guests, which lack it. The first failure ends
 * all. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

struct CMUnitTest {
	const char *name;
	void (*run)(void **state);
	int (*tear_down)(void **state);
};

#define cmocka_unit_test_teardown(test, tear_down)                                                 \
	{                                                                                          \
#test, test, tear_down                                                             \
	}

static inline void check_range(uintmax_t value, uintmax_t least, uintmax_t most, int line)
{
	if (value < least || value > most) {
		printf("line %d: %ju is not from %ju to %ju\n", line, value, least, most);
		exit(1);
	}
}

#define assert_in_range(value, least, most) check_range(value, least, most, __LINE__)
#define assert_int_equal(value, wanted) assert_in_range(value, wanted, wanted)
#define assert_true(condition) assert_int_equal(!!(condition), 1)
#define assert_non_null(pointer) assert_true(pointer)
#define assert_string_equal(text, wanted) assert_true((text) && strcmp(text, wanted) == 0)
/* A guest has all that the tests need. */
#define skip() assert_true(0)

#define cmocka_run_group_tests(tests, set_up, unused)                                              \
	({                                                                                         \
		for (size_t i = 0; i < sizeof(tests) / sizeof((tests)[0]); i++) {                  \
			puts((tests)[i].name);                                                     \
			fflush(stdout);                                                            \
			(tests)[i].run(NULL);                                                      \
			(tests)[i].tear_down(NULL);                                                \
		}                                                                                  \
		0;                                                                                 \
	})
