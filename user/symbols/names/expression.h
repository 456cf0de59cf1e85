/* The EXPR of --key, --where and --show, parsed. What it means in a function is for values/. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARGUMENT_COUNT 8

enum root_kind {
	ROOT_ARGUMENT,
	ROOT_RETURN_VALUE,
	ROOT_NAME,
};

enum step_kind {
	STEP_MEMBER, /* after `.` or `->`, which mean the same */
	STEP_INDEX,  /* `*` is [0] */
	STEP_INT,
	STEP_UINT,
	STEP_LONG,
	STEP_LOG2,
	STEP_STR,
};

struct step {
	enum step_kind kind;
	char *member;
	int64_t number; /* an index; or the most bytes that str() reads, unless it is 0 */
};

/* A root, and what is done to it in turn. Only a function follows a function. */
struct expression {
	enum root_kind root;
	unsigned argument;
	char *name;
	struct step *steps;
	size_t step_count;
	struct expression *length; /* of str(POINTER, LENGTH); else NULL */
};

struct parser {
	const char *at;
	const char *problem; /* with what stands at `at` */
};

/* Reads one expression, and the spaces after it. Free it even if that fails. */
bool expression_parse(struct parser *parser, struct expression *expression);
void expression_free(struct expression *expression);

static inline bool step_is_function(const struct step *step)
{
	return step->kind >= STEP_INT;
}

/* NULL if it has none. */
static inline const struct step *expression_last_step(const struct expression *expression)
{
	return expression->step_count ? &expression->steps[expression->step_count - 1] : NULL;
}

/* Passes `token` if it comes next, and any spaces after it. */
bool parser_accept(struct parser *parser, const char *token);
/* Returns false. */
bool parser_fail(struct parser *parser, const char *problem);
