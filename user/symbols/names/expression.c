#include "symbols/names/expression.h"

#include <ctype.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/spelling.h"
#include "core/str.h"
#include "value.h"

#define MAX_NESTING 16
#define MAX_INDEX (1 << 24)

static const struct {
	const char *name;
	enum step_kind kind;
} functions[] = { { "str", STEP_STR },
		  { "int", STEP_INT },
		  { "uint", STEP_UINT },
		  { "long", STEP_LONG },
		  { "log2", STEP_LOG2 } };

bool parser_accept(struct parser *parser, const char *token)
{
	if (!starts_with(parser->at, token))
		return false;
	parser->at += strlen(token);
	while (isspace((unsigned char)*parser->at))
		parser->at++;
	return true;
}

bool parser_fail(struct parser *parser, const char *problem)
{
	parser->problem = problem;
	return false;
}

static bool expect(struct parser *parser, const char *token, const char *problem)
{
	return parser_accept(parser, token) || parser_fail(parser, problem);
}

/* Allocated, with any `::` in it; NULL if none comes next. */
static char *take_name(struct parser *parser)
{
	const char *start = parser->at, *end = start;

	while (spelling_is_word(*end) || starts_with(end, "::"))
		end += *end == ':' ? 2 : 1;
	if (end == start || end[-1] == ':')
		return NULL;
	parser->at = end;
	parser_accept(parser, "");
	return alloc_printf("%.*s", (int)(end - start), start);
}

static bool take_number(struct parser *parser, int64_t least, int64_t most, int64_t *number)
{
	char *end;

	*number = strtoll(parser->at, &end, 0);
	if (end == parser->at || *number < least || *number > most)
		return false;
	parser->at = end;
	return parser_accept(parser, "");
}

static bool add_step(struct parser *parser, struct expression *expression, struct step step)
{
	const struct step *last = expression_last_step(expression);
	const char *problem = NULL;

	if (last && last->kind == STEP_LOG2)
		problem = "log2() goes around all the rest, as in log2(int(arg1))";
	else if (last && last->kind == STEP_STR)
		problem = "str() goes around all the rest, as in str(request->path)";
	else if (last && step_is_function(last) &&
		 (!step_is_function(&step) || step.kind == STEP_STR))
		problem = "int(), uint() and long() give a number, which is no pointer: leave them "
			  "out";
	*ARRAY_APPEND(expression->steps, expression->step_count) = step;
	return !problem || parser_fail(parser, problem);
}

static void set_root(struct expression *expression, char *name)
{
	expression->name = name;
	expression->root = strcmp(name, "retval") == 0 ? ROOT_RETURN_VALUE : ROOT_NAME;
	if (starts_with(name, "arg") && name[3] >= '0' && name[3] < '0' + ARGUMENT_COUNT &&
	    !name[4]) {
		expression->root = ROOT_ARGUMENT;
		expression->argument = name[3] - '0';
	}
}

static bool parse_selectors(struct parser *parser, struct expression *expression)
{
	for (struct step step = { 0 };; step = (struct step){ 0 }) {
		if (parser_accept(parser, "->") || parser_accept(parser, ".")) {
			step.member = take_name(parser);
			if (!step.member)
				return parser_fail(parser, "a member's name must come here");
		} else if (parser_accept(parser, "[")) {
			step.kind = STEP_INDEX;
			if (!take_number(parser, -MAX_INDEX, MAX_INDEX, &step.number))
				return parser_fail(parser,
						   "an index is a small number, as in argv[1]");
			if (!expect(parser, "]", "a ] is missing"))
				return false;
		} else {
			return true;
		}
		if (!add_step(parser, expression, step))
			return false;
	}
}

/* NOLINTBEGIN(misc-no-recursion): bounded by MAX_NESTING */
static bool parse(struct parser *parser, struct expression *expression, int depth);

static bool parse_length(struct parser *parser, struct expression *expression, struct step *step,
			 int depth)
{
	if (isdigit((unsigned char)*parser->at))
		return take_number(parser, 1, VALUE_TEXT_BYTES - 1, &step->number) ||
		       parser_fail(parser, "str() reads from 1 to 255 bytes");
	if (expression->length)
		return parser_fail(parser, "str() goes around all the rest, and only once");
	expression->length = alloc_zeroed(1, sizeof(*expression->length));
	if (!parse(parser, expression->length, depth + 1))
		return false;

	const struct step *last = expression_last_step(expression->length);

	return !last || last->kind < STEP_LOG2 ||
	       parser_fail(parser, "the length in str() is a plain number");
}

static bool parse_call(struct parser *parser, struct expression *expression, enum step_kind kind,
		       int depth)
{
	struct step step = { .kind = kind };

	if (!parse(parser, expression, depth + 1))
		return false;
	if (kind == STEP_STR && parser_accept(parser, ",") &&
	    !parse_length(parser, expression, &step, depth))
		return false;
	return add_step(parser, expression, step) && expect(parser, ")", "a ) is missing");
}

static bool parse_name_or_call(struct parser *parser, struct expression *expression, int depth)
{
	const char *start = parser->at;
	char *name = isdigit((unsigned char)*start) ? NULL : take_name(parser);
	size_t i = 0;

	if (!name)
		return parser_fail(parser, "write arg0 to arg7, retval, or the name of a parameter "
					   "or a global here");
	if (!parser_accept(parser, "(")) {
		set_root(expression, name);
		return true;
	}
	while (i < ARRAY_SIZE(functions) && strcmp(functions[i].name, name) != 0)
		i++;
	free(name);
	if (i < ARRAY_SIZE(functions))
		return parse_call(parser, expression, functions[i].kind, depth);
	parser->at = start;
	return parser_fail(parser,
			   "the only functions are str(), int(), uint(), long() and log2()");
}

static bool parse_parentheses(struct parser *parser, struct expression *expression, int depth)
{
	static const char no_casts[] =
		"there are no casts: write int(EXPR), uint(EXPR), long(EXPR) or str(EXPR)";

	if (!parse(parser, expression, depth + 1))
		return false;

	bool is_closed = parser_accept(parser, ")");

	if (spelling_is_word(*parser->at) || (!is_closed && *parser->at == '*'))
		return parser_fail(parser, no_casts);
	return is_closed || parser_fail(parser, "a ) is missing");
}

static bool parse(struct parser *parser, struct expression *expression, int depth)
{
	if (depth > MAX_NESTING)
		return parser_fail(parser, "this is nested too deeply");
	if (parser_accept(parser, "*"))
		return parse(parser, expression, depth + 1) &&
		       add_step(parser, expression, (struct step){ .kind = STEP_INDEX });
	return (parser_accept(parser, "(") ? parse_parentheses(parser, expression, depth)
					   : parse_name_or_call(parser, expression, depth)) &&
	       parse_selectors(parser, expression);
}

void expression_free(struct expression *expression)
{
	for (size_t i = 0; i < expression->step_count; i++)
		free(expression->steps[i].member);
	if (expression->length)
		expression_free(expression->length);
	free(expression->length);
	free(expression->steps);
	free(expression->name);
}
/* NOLINTEND(misc-no-recursion) */

bool expression_parse(struct parser *parser, struct expression *expression)
{
	*expression = (struct expression){ 0 };
	parser_accept(parser, "");
	return parse(parser, expression, 0);
}
