#include "core/json.h"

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

void json_count_field(FILE *out, const char *key, uint64_t value)
{
	json_plain(out, ",\"");
	json_plain(out, key);
	json_count(out, "\":", value);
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
