#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "bucket.h"
#include "core/alloc.h"
#include "core/region_name.h"

/* The signatures are as g++ and clang++ spell them. */
static void a_function_s_region_is_named_without_the_return_type(void **state)
{
	static const char *const cases[][2] = {
		{ "main", "main" },
		{ "int main()", "main()" },
		{ "A::A(int, char)", "A::A(int, char)" },
		{ "static const char *A::name()", "A::name()" },
		{ "virtual const char* A::name() const", "A::name() const" },
		{ "std::map<int, int> &table()", "table()" },
		{ "std::function<void (int)> make(long)", "make(long)" },
		{ "T twice(T) [with T = int]", "twice(T) [with T = int]" },
		{ "void Pair<int, long>::swap()", "Pair<int, long>::swap()" },
		{ "void (anonymous namespace)::f()", "(anonymous namespace)::f()" },
		{ "A::operator bool() const", "A::operator bool() const" },
		{ "bool operator<(A, A)", "operator<(A, A)" },
		{ "int A::operator()(int) const", "A::operator()(int) const" },
		{ "main()::<lambda(int)>", "main()::<lambda(int)>" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(region_name_of_function(cases[i][0]), cases[i][1]);
}

static void the_library_s_buckets_start_where_the_command_s_do(void **state)
{
	(void)state;
	for (uint32_t bucket = 1; bucket < BUCKET_COUNT; bucket++) {
		assert_int_equal(bucket_of_natively(bucket_low(bucket)), bucket);
		assert_int_equal(bucket_of_natively(bucket_low(bucket) - 1), bucket - 1);
	}
	assert_int_equal(bucket_of_natively(UINT64_MAX), BUCKET_COUNT - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_function_s_region_is_named_without_the_return_type),
		cmocka_unit_test(the_library_s_buckets_start_where_the_command_s_do),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
