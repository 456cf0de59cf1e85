#include "core/region_name.h"

#include "core/str.h"

const char *region_name_of_function(const char *signature)
{
	const char *name = signature;
	int depth = 0;

	for (const char *at = signature; *at; at++) {
		bool starts_word = at == name || at[-1] == ':';

		if (!depth && starts_word && starts_with(at, "operator "))
			break;
		if (!depth && *at == '(' && !starts_word)
			break;
		if (*at == '<' || *at == '(')
			depth++;
		else if (depth && (*at == '>' || *at == ')'))
			depth--;
		else if (!depth && (*at == ' ' || (at == name && strchr("*&", *at))))
			name = at + 1;
	}
	return *name ? name : signature;
}
