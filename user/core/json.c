#include "core/json.h"

#include <inttypes.h>

#include "core/number.h"
#include "core/text.h"

const char *json_boolean(bool value)
{
	return value ? "true" : "false";
}

void json_comma(FILE *out, size_t index)
{
	if (index)
		fputc(',', out);
}

void json_text_field(FILE *out, const char *key, const char *text)
{
	fprintf(out, ",\"%s\":", key);
	text_print_json(out, text);
}

void json_double_field(FILE *out, const char *key, double value)
{
	fprintf(out, ",\"%s\":", key);
	number_print_double(out, value);
}

void json_int_field(FILE *out, const char *key, int value, bool known)
{
	if (known)
		fprintf(out, ",\"%s\":%d", key, value);
	else
		fprintf(out, ",\"%s\":null", key);
}

void json_count_field(FILE *out, const char *key, uint64_t value, bool known)
{
	if (known)
		fprintf(out, ",\"%s\":%" PRIu64, key, value);
	else
		fprintf(out, ",\"%s\":null", key);
}

void json_positive_field(FILE *out, const char *key, double value)
{
	if (value > 0)
		json_double_field(out, key, value);
	else
		fprintf(out, ",\"%s\":null", key);
}

void json_address_field(FILE *out, uint64_t vaddr)
{
	if (vaddr)
		fprintf(out, ",\"address\":\"0x%" PRIx64 "\"", vaddr);
	else
		fputs(",\"address\":null", out);
}

void json_open(FILE *out, const char *key, const char *text)
{
	fprintf(out, "{\"%s\":", key);
	text_print_json(out, text);
}

void json_texts(FILE *out, char *const *texts, size_t count)
{
	fputc('[', out);
	for (size_t i = 0; i < count; i++) {
		json_comma(out, i);
		text_print_json(out, texts[i]);
	}
	fputc(']', out);
}

void json_count_after(FILE *out, const char *punctuation, uint64_t value)
{
	char digits[sizeof("18446744073709551615")];
	size_t count = 0;

	while (*punctuation)
		putc_unlocked(*punctuation++, out);
	do {
		digits[count++] = (char)('0' + value % 10);
		value /= 10;
	} while (value);
	while (count)
		putc_unlocked(digits[--count], out);
}
