#include "symbols/names/value_option.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/log.h"

#define MAX_OPTION_BYTES 1024

const char *value_option_name(const struct value_option *option)
{
	return option->use == USE_KEY ? "--key" : option->use == USE_WHERE ? "--where" : "--show";
}

static const char *problem_with_rest(const struct value_option *option, char next)
{
	if (next == ',')
		return option->use == USE_KEY ? "a key is one value; --show keeps more with each "
						"slow call, and --where narrows the calls"
					      : "give each value a --show of its own";
	if (strchr("=!<>~", next))
		return "a comparison belongs to --where";
	return strchr("+-*/%&|^", next) ? "there is no arithmetic; log2() groups sizes"
					: "the expression must end here";
}

/* As far as no function's types are needed to tell. */
static const char *problem_with_types(const struct value_option *option)
{
	const struct step *last = expression_last_step(&option->expression);

	if (last && last->kind == STEP_STR)
		return predicate_problem_with_text(&option->predicate);
	if (last ? step_is_function(last) : option->expression.root == ROOT_ARGUMENT)
		return predicate_problem_with_number(&option->predicate);
	return NULL;
}

static bool parse(struct parser *parser, struct value_option *option)
{
	if (!expression_parse(parser, &option->expression))
		return false;
	if (option->use != USE_WHERE)
		return !*parser->at || parser_fail(parser, problem_with_rest(option, *parser->at));

	const char *operator_at = parser->at;

	if (!predicate_parse(parser, &option->predicate))
		return false;
	*parser = (struct parser){ operator_at, problem_with_types(option) };
	return !parser->problem;
}

int value_option_parse(struct value_option *option, enum value_use use, const char *text)
{
	struct parser parser = { .at = text };
	int error = 0;

	*option = (struct value_option){ .use = use, .text = alloc_string(text) };

	const char *name = value_option_name(option);

	if (strlen(text) > MAX_OPTION_BYTES)
		error = log_error(EINVAL, "%s '%.40s...' is longer than %d bytes: shorten it", name,
				  text, MAX_OPTION_BYTES);
	else if (!parse(&parser, option))
		error = *parser.at ? log_error(EINVAL, "%s '%s', at '%s': %s", name, text,
					       parser.at, parser.problem)
				   : log_error(EINVAL, "%s '%s', at its end: %s", name, text,
					       parser.problem);
	if (error)
		value_option_free(option);
	return error;
}

void value_option_free(struct value_option *option)
{
	expression_free(&option->expression);
	predicate_free(&option->predicate);
	free(option->text);
}

bool value_options_are_alike(const struct value_option *a, const struct value_option *b)
{
	/* In a literal, a space counts. */
	const char *spaces = a->use == USE_WHERE ? "" : " \t";

	for (const char *left = a->text, *right = b->text; a->use == b->use; left++, right++) {
		left += strspn(left, spaces);
		right += strspn(right, spaces);
		if (*left != *right || !*left)
			return *left == *right;
	}
	return false;
}
