#include "core/number.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

bool number_is_integer(const char *text)
{
	text += *text == '-';
	return *text && !text[strspn(text, "0123456789")];
}

void number_print_u128(FILE *out, unsigned __int128 value)
{
	char digits[sizeof("340282366920938463463374607431768211455")];
	char *start = digits + sizeof(digits);

	*--start = '\0';
	do {
		*--start = (char)('0' + (int)(value % 10));
		value /= 10;
	} while (value);
	fputs(start, out);
}

void number_print_double(FILE *out, double value)
{
	/* glibc hands out its built-in C locale here, so this allocates nothing. */
	locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
	locale_t previous = uselocale(plain);
	char text[32];

	for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, value);
		if (strtod(text, NULL) == value)
			break;
	}
	fputs(isfinite(value) ? text : "null", out);
	uselocale(previous);
	if (plain)
		freelocale(plain);
}

/* round() is in libm, which the library does without. */
static double nearest_whole(double value)
{
	if (!(fabs(value) < 0x1p52))
		return value;

	double whole = (double)(long long)value;
	return fabs(value - whole) < 0.5 ? whole : whole + (value < 0 ? -1 : 1);
}

double number_round(double value)
{
	/* Above this, a double has no digits to spare. */
	if (value >= 1e12)
		return value;
	if (value < 1)
		return nearest_whole(value * 1e15) / 1e15;
	return nearest_whole(value * 1e3) / 1e3;
}
