/* From the values that were read in the target to their text, and to the rows of --key. */
#include "engine/readout_state.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/text.h"

static bool reads_as_reserved(const char *text)
{
	static const char *const reserved[] = { KEY_OTHER, KEY_UNREADABLE, KEY_NULL,
						KEY_NO_RETURN };

	for (size_t i = 0; i < ARRAY_SIZE(reserved); i++) {
		if (strcmp(text + strspn(text, "\\"), reserved[i]) == 0)
			return true;
	}
	return false;
}

static char *spell_text(const struct value *value)
{
	size_t length = MIN(value->length, VALUE_TEXT_BYTES - 1U);
	char bytes[VALUE_TEXT_BYTES] = "";
	struct text_buffer buffer;

	memcpy(bytes, value->text, length);
	text_print_valid(text_buffer_open(&buffer), bytes, length);
	if (value->state == VALUE_IS_CUT_TEXT)
		fputs("…", buffer.stream);
	if (!reads_as_reserved(text_buffer_close(&buffer)))
		return buffer.text;

	char *escaped = alloc_printf("\\%s", buffer.text);

	free(buffer.text);
	return escaped;
}

static char *spell(const struct value *value, const struct value_reader *reader)
{
	switch (value->state) {
	case VALUE_NOT_READ:
		return alloc_string(KEY_NO_RETURN);
	case VALUE_IS_NUMBER:
		return reader->path.is_signed ? alloc_printf("%" PRId64, (int64_t)value->number)
					      : alloc_printf("%" PRIu64, (uint64_t)value->number);
	case VALUE_IS_TEXT:
	case VALUE_IS_CUT_TEXT:
		return spell_text(value);
	case VALUE_IS_NULL:
		return alloc_string(KEY_NULL);
	default:
		return alloc_string(KEY_UNREADABLE);
	}
}

void values_describe(const struct selection *selection, uint32_t function,
		     const struct call_values *values, struct profile_call *call)
{
	const struct value_rules *rules = selection_rules(selection, function);

	if (rules && rules->key.type)
		call->key = spell(&values->key, &rules->key);
	for (size_t i = 0; rules && i < rules->shown_count; i++)
		*ARRAY_APPEND(call->values, call->value_count) = (struct profile_value){
			alloc_string(selection->selected[function].typed.shown[i]),
			spell(&values->shown[i], &rules->shown[i]),
			values->shown[i].state == VALUE_IS_NUMBER,
		};
}

bool keys_divide(const struct readout *readout, uint32_t function)
{
	const struct value_rules *rules = selection_rules(readout->source->selection, function);

	return rules && rules->key.type;
}

static void add_key(struct readout *readout, uint64_t id, uint32_t function, char *text)
{
	*ARRAY_APPEND(readout->keys, readout->key_count) =
		(struct key_row){ .id = id, .function = function, .text = text };
}

static void visit_key(void *context, const void *key, const void *value)
{
	struct readout *readout = context;
	const struct key_entry *entry = value;

	(void)key;
	if (entry->id >= FIRST_KEY_ID && readout_function(readout, entry->function) &&
	    keys_divide(readout, entry->function))
		add_key(readout, entry->id, entry->function,
			spell(&entry->value,
			      &selection_rules(readout->source->selection, entry->function)->key));
}

static int compare_values(const void *left, const void *right)
{
	const struct key_row *a = left, *b = right;

	if (a->function != b->function)
		return a->function < b->function ? -1 : 1;
	return strcmp(a->text, b->text);
}

int keys_read(struct readout *readout)
{
	for (uint32_t id = 0; id < readout->id_count; id++) {
		if (!readout_function(readout, id) || !keys_divide(readout, id))
			continue;
		add_key(readout, id, id, alloc_string(KEY_OTHER));
		add_key(readout, UNDECIDED_ID(id), id, alloc_string(KEY_NO_RETURN));
	}
	if (!readout->key_count)
		return 0;
	int error = readout_for_each(readout, TABLE_KEYS, visit_key, readout);

	qsort(readout->keys, readout->key_count, sizeof(*readout->keys), compare_values);
	for (size_t i = 0; i < readout->key_count; i++) {
		struct key_row *key = &readout->keys[i];

		key->row = i && compare_values(key, key - 1) == 0 ? key[-1].row : (uint32_t)i;
	}
	ADDRESS_SORT(readout->keys, readout->key_count);
	return error;
}

struct row_place keys_place(const struct readout *readout, uint64_t id)
{
	const struct key_row *key = ADDRESS_FIND(readout->keys, readout->key_count, id);

	return key ? (struct row_place){ key->function, key->row, key->text }
		   : (struct row_place){ (uint32_t)id, 0, NULL };
}

void keys_free(struct readout *readout)
{
	for (size_t i = 0; i < readout->key_count; i++)
		free(readout->keys[i].text);
	free(readout->keys);
}
