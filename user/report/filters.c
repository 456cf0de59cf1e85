#include "report/filters.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/str.h"
#include "core/text.h"
#include "report/frame_spec.h"
#include "report/view/frames.h"

struct spec {
	const char *option, *text;
	uint8_t mark;
};

static size_t count_specs(const struct view_request *request)
{
	return request->hide.count + request->focus.count + request->charge.count;
}

static struct spec spec_at(const struct view_request *request, size_t index)
{
	if (index < request->hide.count)
		return (struct spec){ "--hide", request->hide.lines[index], MARK_HIDE };
	index -= request->hide.count;
	if (index < request->focus.count)
		return (struct spec){ "--focus", request->focus.lines[index], MARK_FOCUS };
	index -= request->focus.count;
	return (struct spec){ "--charge", request->charge.lines[index], MARK_CHARGE };
}

void filters_open(struct filters *filters, const struct view_request *request)
{
	*filters = (struct filters){ request, alloc_zeroed(count_specs(request), sizeof(bool)),
				     alloc_zeroed(count_specs(request), sizeof(bool)) };
}

/* Only a tree by line tells where an inlined function is from. */
static bool is_inlined_from_system(const struct profile_frame *frame)
{
	const struct profile_line *line = frame->is_inlined ? frame_line(frame) : NULL;

	return line &&
	       (starts_with_any(line->file, STRINGS("/usr/include/", "/usr/lib/", "/rustc/")) ||
		strstr(line->file, "/include/c++/"));
}

static bool names_reason(const char *text, const struct profile_tree *tree)
{
	char *name = alloc_printf("[%s]", text);
	bool is_found = false;

	for (size_t i = 0; i < tree->frame_count; i++)
		is_found |=
			frame_is_wait(&tree->frames[i]) && strcmp(tree->frames[i].name, name) == 0;
	free(name);
	return is_found;
}

static uint64_t sum_charged(const struct profile_tree *tree, const uint8_t *marks, bool focuses)
{
	size_t metric = view_metric(tree, &(struct view_options){ 0 });
	uint8_t *on_path = alloc_zeroed(tree->path_count, sizeof(*on_path));
	uint64_t sum = 0;

	for (size_t i = 0; i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];
		bool has_caller = path->parent != NO_PARENT;

		on_path[i] = marks[path->frame] | (has_caller ? on_path[path->parent] : 0);
		if (has_caller && marks[path->frame] & MARK_CHARGE &&
		    tree_filter_keeps(on_path[i], focuses))
			sum += path->values[metric];
	}
	free(on_path);
	return sum;
}

uint64_t filters_apply(struct filters *filters, const struct profile_tree *tree, bool is_shown,
		       bool spares_inlined, struct profile_tree *filtered)
{
	const struct view_request *request = filters->request;
	uint8_t *marks = alloc_zeroed(tree->frame_count, sizeof(*marks));

	for (size_t i = 0; i < count_specs(request); i++) {
		struct spec spec = spec_at(request, i);

		filters->has_matched[i] |=
			frame_spec_mark(spec.text, tree, spec.mark, marks) && is_shown;
		filters->is_reason[i] |= names_reason(spec.text, tree);
	}
	for (size_t i = 0; i < tree->frame_count; i++) {
		if (request->charge_system &&
		    (frame_is_system(&tree->frames[i]) || is_inlined_from_system(&tree->frames[i])))
			marks[i] |= MARK_CHARGE;
		if (spares_inlined && tree->frames[i].is_inlined)
			marks[i] &= MARK_CHARGE;
	}
	tree_filter(tree, marks, request->focus.count, filtered);

	uint64_t charged = sum_charged(tree, marks, request->focus.count);

	free(marks);
	return charged;
}

void filters_close(struct filters *filters, bool may_be_inlined, struct notes *remarks)
{
	for (size_t i = 0; i < count_specs(filters->request); i++) {
		struct spec spec = spec_at(filters->request, i);

		if (filters->has_matched[i])
			continue;
		if (filters->is_reason[i])
			notes_add(remarks,
				  "%s '%s' matches no function; for the waits, write '[%s]'",
				  spec.option, spec.text, spec.text);
		else
			notes_add(remarks,
				  "%s '%s' matches no function or module on the profile's paths%s",
				  spec.option, spec.text,
				  may_be_inlined ? "; if inlined, add --inline" : "");
	}
	free(filters->has_matched);
	free(filters->is_reason);
}

size_t filters_count_missed(const struct view_request *request, const struct profile_tree *tree)
{
	uint8_t *marks = alloc_zeroed(tree->frame_count, sizeof(*marks));
	size_t count = 0;

	for (size_t i = 0; i < count_specs(request); i++)
		count += !frame_spec_mark(spec_at(request, i).text, tree, 0, marks);
	free(marks);
	return count;
}

char *filters_describe(const struct view_request *request)
{
	struct text_buffer words;
	size_t count = count_specs(request);

	text_buffer_open(&words);
	for (size_t i = 0; i < count; i++)
		fprintf(words.stream, "%s%s %s", i ? " " : "", spec_at(request, i).option,
			spec_at(request, i).text);
	if (request->charge_system)
		fprintf(words.stream, "%s--charge-system", count ? " " : "");
	return text_buffer_close(&words);
}
