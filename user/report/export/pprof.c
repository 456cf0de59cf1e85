/* The gzipped protocol buffer that profile.proto, of github.com/google/pprof, describes. */
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "core/alloc.h"
#include "core/lookup.h"
#include "core/text.h"
#include "profile/tree.h"
#include "profile/tree_flat.h"
#include "report/view/figure.h"
#include "report/view/notes.h"
#include "report/view/view.h"

#define WIRE_BYTES 2

/* The numbers of the fields, by message. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_DURATION_NANOS = 10,
	PROFILE_COMMENT = 13,
	PROFILE_DEFAULT_SAMPLE_TYPE = 14,
	VALUE_TYPE = 1,
	VALUE_UNIT = 2,
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES = 2,
	SAMPLE_LABEL = 3,
	LABEL_KEY = 1,
	LABEL_TEXT = 2,
	MAPPING_ID = 1,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID = 6,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_FILES = 8,
	MAPPING_HAS_LINES = 9,
	MAPPING_HAS_INLINED = 10,
	LOCATION_ID = 1,
	LOCATION_MAPPING = 2,
	LOCATION_LINE = 4,
	LINE_FUNCTION = 1,
	LINE_NUMBER = 2,
	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_FILE = 4,
	FUNCTION_START_LINE = 5,
};

struct message {
	unsigned char *bytes;
	size_t length;
};

/* Texts, numbered in the order of their first use. They are kept as the frames of a tree. */
struct numbering {
	struct profile_tree texts;
	struct tree_builder builder;
};

/* A frame, with those that it was inlined into. */
struct location {
	struct key key;
	const struct location *outer;
	uint32_t frame;
	uint32_t id; /* 0 until a sample needs it */
};

/* The last location of a path, and the path of what called it. */
struct step {
	struct location *location;
	uint32_t caller;
};

/* A frame's, as a location holds it. */
struct line {
	uint32_t function_id;
	int number;
};

struct encoder {
	const struct profile_tree *tree;
	bool has_lines, has_inlined;
	struct message profile;
	struct numbering strings, modules;
	struct map functions, locations;
	uint32_t location_count;
	struct line *lines;
	struct step *steps;
};

static void put_varint(struct message *message, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*ARRAY_APPEND(message->bytes, message->length) = (unsigned char)(value | 0x80);
	*ARRAY_APPEND(message->bytes, message->length) = (unsigned char)value;
}

static void put_number(struct message *message, unsigned field, uint64_t value)
{
	put_varint(message, field << 3);
	put_varint(message, value);
}

static void put_bytes(struct message *message, unsigned field, const void *bytes, size_t length)
{
	put_varint(message, field << 3 | WIRE_BYTES);
	put_varint(message, length);
	for (size_t i = 0; i < length; i++)
		*ARRAY_APPEND(message->bytes, message->length) = ((const unsigned char *)bytes)[i];
}

/* Frees the inner message. */
static void put_message(struct message *message, unsigned field, struct message *inner)
{
	put_bytes(message, field, inner->bytes, inner->length);
	free(inner->bytes);
	*inner = (struct message){ 0 };
}

static uint32_t number_of(struct numbering *numbering, const char *text)
{
	return tree_add_frame(&numbering->builder, text ? text : "", NULL, 0);
}

static void put_text(struct encoder *encoder, struct message *message, unsigned field,
		     const char *text)
{
	put_number(message, field, number_of(&encoder->strings, text));
}

static void put_sample_types(struct encoder *encoder)
{
	for (size_t i = 0; i < encoder->tree->metric_count; i++) {
		const char *metric = encoder->tree->metrics[i];
		struct message type = { 0 };

		put_text(encoder, &type, VALUE_TYPE, metric);
		put_text(encoder, &type, VALUE_UNIT,
			 event_is_time(metric) ? "nanoseconds" : "count");
		put_message(&encoder->profile, PROFILE_SAMPLE_TYPE, &type);
	}
}

static void put_label(struct encoder *encoder, struct message *sample, const char *key,
		      const char *text)
{
	struct message label = { 0 };

	if (!text || !*text)
		return;
	put_text(encoder, &label, LABEL_KEY, key);
	put_text(encoder, &label, LABEL_TEXT, text);
	put_message(sample, SAMPLE_LABEL, &label);
}

/* As text, because pprof would scale a number as if it were a quantity. */
static void put_id_label(struct encoder *encoder, struct message *sample, const char *key, int id)
{
	char *text = id ? alloc_printf("%d", id) : NULL;

	put_label(encoder, sample, key, text);
	free(text);
}

static uint32_t mapping_id(struct encoder *encoder, const char *path, const char *build_id)
{
	size_t known = encoder->modules.texts.frame_count;
	uint32_t id = number_of(&encoder->modules, path) + 1;
	struct message mapping = { 0 };

	if (id <= known)
		return id;
	put_number(&mapping, MAPPING_ID, id);
	put_text(encoder, &mapping, MAPPING_FILE, path);
	put_text(encoder, &mapping, MAPPING_BUILD_ID, build_id);
	/* Else pprof would open the file, to look for the names itself. */
	put_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
	put_number(&mapping, MAPPING_HAS_FILES, encoder->has_lines);
	put_number(&mapping, MAPPING_HAS_LINES, encoder->has_lines);
	put_number(&mapping, MAPPING_HAS_INLINED, encoder->has_inlined);
	put_message(&encoder->profile, PROFILE_MAPPING, &mapping);
	return id;
}

struct function {
	struct key key;
	uint32_t id;
};

/*
 * A function's lines may be in several files, and pprof has one for each. It adds up those with
 * one name, but for -lines and -files. `source` may give the line of a frame that has none.
 */
static struct line put_function(struct encoder *encoder, const struct profile_frame *frame,
				const struct profile_function *source)
{
	struct profile_line line = frame->line_count ? frame->lines[0] : (struct profile_line){ 0 };
	bool is_start = !encoder->has_lines && source && source->file && source->line > 0;

	if (is_start)
		line = (struct profile_line){ .file = source->file, .line = source->line };

	uint32_t name = number_of(&encoder->strings, frame->name);
	uint32_t file = number_of(&encoder->strings, line.file);
	struct key key = { (uint64_t)name << 32 | file, frame->vaddr };
	struct function *function = map_find(&encoder->functions, key);
	struct message message = { 0 };

	if (function)
		return (struct line){ function->id, line.line };
	function = map_add(&encoder->functions, key, sizeof(*function));
	function->id = (uint32_t)encoder->functions.count;
	put_number(&message, FUNCTION_ID, function->id);
	put_number(&message, FUNCTION_NAME, name);
	put_number(&message, FUNCTION_FILE, file);
	if (is_start)
		put_number(&message, FUNCTION_START_LINE, (uint64_t)line.line);
	put_message(&encoder->profile, PROFILE_FUNCTION, &message);
	return (struct line){ function->id, line.line };
}

static uint32_t location_id(struct encoder *encoder, struct location *location)
{
	const char *module = encoder->tree->frames[location->frame].module;
	struct message message = { 0 }, line = { 0 };

	if (location->id)
		return location->id;
	location->id = ++encoder->location_count;
	put_number(&message, LOCATION_ID, location->id);
	if (module)
		put_number(&message, LOCATION_MAPPING, mapping_id(encoder, module, NULL));
	for (const struct location *at = location; at; at = at->outer) {
		put_number(&line, LINE_FUNCTION, encoder->lines[at->frame].function_id);
		put_number(&line, LINE_NUMBER, (uint64_t)encoder->lines[at->frame].number);
		put_message(&message, LOCATION_LINE, &line);
	}
	put_message(&encoder->profile, PROFILE_LOCATION, &message);
	return location->id;
}

static struct step step_of(struct encoder *encoder, const struct profile_path *path)
{
	const struct profile_frame *frames = encoder->tree->frames;
	const struct step *parent =
		path->parent == NO_PARENT ? NULL : &encoder->steps[path->parent];
	/* --charge may have taken away the function that it was inlined into. */
	bool is_inside =
		parent && frames[path->frame].is_inlined && frames[parent->location->frame].module;
	const struct location *outer = is_inside ? parent->location : NULL;
	struct key key = { (uintptr_t)outer, path->frame };
	struct location *location = map_find(&encoder->locations, key);

	if (!location) {
		location = map_add(&encoder->locations, key, sizeof(*location));
		location->outer = outer;
		location->frame = path->frame;
	}
	return (struct step){ location, is_inside ? parent->caller : path->parent };
}

static void put_sample(struct encoder *encoder, uint32_t path)
{
	const struct profile_tree *tree = encoder->tree;
	const struct profile_task *task = &tree->tasks[tree->paths[path].task];
	struct message sample = { 0 }, packed = { 0 };

	for (uint32_t at = path; at != NO_PARENT; at = encoder->steps[at].caller)
		put_varint(&packed, location_id(encoder, encoder->steps[at].location));
	put_message(&sample, SAMPLE_LOCATIONS, &packed);
	for (size_t i = 0; i < tree->metric_count; i++)
		put_varint(&packed, tree->paths[path].values[i]);
	put_message(&sample, SAMPLE_VALUES, &packed);
	put_id_label(encoder, &sample, "pid", task->pid);
	put_id_label(encoder, &sample, "tid", task->tid);
	put_label(encoder, &sample, "process", task->process_name);
	put_label(encoder, &sample, "thread", task->thread_name);
	put_message(&encoder->profile, PROFILE_SAMPLE, &sample);
}

/* 2 for the file that the command names, 1 for another program, 0 for a library or the kernel. */
static int likeness_to_program(const struct profile *profile, const char *path)
{
	if (!path || *path == '[')
		return 0;
	if (profile->command_count && strcmp(basename(path), basename(profile->command[0])) == 0)
		return 2;

	const char *suffix = strstr(basename(path), ".so");

	return !suffix || !strchr(". ", suffix[strlen(".so")]);
}

/* pprof takes the first mapping for the program's. */
static void put_program_mapping(struct encoder *encoder, const struct profile *profile)
{
	const struct profile_tree *tree = encoder->tree;
	struct profile_module program = { profile->command_count ? profile->command[0] : NULL,
					  NULL };
	int best = 0;

	for (size_t i = 0; i < profile->module_count + tree->frame_count; i++) {
		struct profile_module module =
			i < profile->module_count
				? profile->modules[i]
				: (struct profile_module){
					  tree->frames[i - profile->module_count].module, NULL
				  };
		int likeness = likeness_to_program(profile, module.path);

		if (likeness > best) {
			best = likeness;
			program = module;
		}
	}
	if (program.path)
		mapping_id(encoder, program.path, program.build_id);
}

static void put_frames(struct encoder *encoder, const struct profile *profile)
{
	const struct profile_tree *tree = encoder->tree;
	uint32_t *frames = tree_match_functions(tree, profile);
	size_t *sources = alloc_zeroed(tree->frame_count, sizeof(*sources));

	for (size_t i = 0; i < tree->frame_count; i++) {
		encoder->has_lines |= tree->frames[i].line_count > 0;
		encoder->has_inlined |= tree->frames[i].is_inlined;
	}
	put_program_mapping(encoder, profile);
	for (size_t i = 0; i < profile->module_count; i++)
		mapping_id(encoder, profile->modules[i].path, profile->modules[i].build_id);
	for (size_t i = 0; i < profile->function_count; i++) {
		if (frames[i] != NO_FRAME)
			sources[frames[i]] = i + 1;
	}
	for (size_t i = 0; i < tree->frame_count; i++)
		encoder->lines[i] =
			put_function(encoder, &tree->frames[i],
				     sources[i] ? &profile->functions[sources[i] - 1] : NULL);
	free(sources);
	free(frames);
}

static void put_comments(struct encoder *encoder, const struct profile *profile,
			 const struct view_options *options)
{
	struct caveats caveats;

	notes_of_report(profile, options, &caveats);
	for (size_t i = 0; i < caveats.count; i++)
		put_text(encoder, &encoder->profile, PROFILE_COMMENT, caveats.items[i].text);
	caveats_free(&caveats);
}

/* Escaped, because they must be UTF-8, and pprof prints them as they are. */
static void put_strings(struct encoder *encoder)
{
	for (size_t i = 0; i < encoder->strings.texts.frame_count; i++) {
		char *text = text_escape(encoder->strings.texts.frames[i].name);

		put_bytes(&encoder->profile, PROFILE_STRING, text, strlen(text));
		free(text);
	}
}

static void *allocate_for_zlib(void *context, unsigned count, unsigned size)
{
	(void)context;
	return alloc_zeroed(count, size);
}

/* With memory that cannot run out and these constant arguments, zlib has no way to fail. */
static void write_gzip(FILE *out, const struct message *message)
{
	const int gzip_window_bits = MAX_WBITS + 16, memory_level = 8;
	z_stream stream = {
		.zalloc = allocate_for_zlib,
		.next_in = message->bytes,
		.avail_in = (uInt)message->length,
	};
	unsigned char chunk[16384];

	deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, gzip_window_bits, memory_level,
		     Z_DEFAULT_STRATEGY);
	for (int status = Z_OK; status == Z_OK;) {
		stream.next_out = chunk;
		stream.avail_out = sizeof(chunk);
		status = deflate(&stream, Z_FINISH);
		fwrite(chunk, 1, sizeof(chunk) - stream.avail_out, out);
	}
	deflateEnd(&stream);
}

static void numbering_close(struct numbering *numbering)
{
	tree_builder_close(&numbering->builder);
	profile_tree_free(&numbering->texts);
}

int pprof_check(const struct profile *profile, const struct view_options *options)
{
	return view_check_spelled_size(view_tree(profile, options), false);
}

void pprof_write(FILE *out, const struct profile *profile, const struct view_options *options)
{
	struct profile_tree tree;
	struct encoder encoder = { .tree = &tree };

	tree_group(view_tree(profile, options), options->by, &tree);
	tree_builder_open(&encoder.strings.builder, &encoder.strings.texts, NULL, 0);
	tree_builder_open(&encoder.modules.builder, &encoder.modules.texts, NULL, 0);
	number_of(&encoder.strings, ""); /* the format wants it first */
	put_sample_types(&encoder);
	encoder.lines = alloc_zeroed(tree.frame_count, sizeof(*encoder.lines));
	encoder.steps = alloc_zeroed(tree.path_count, sizeof(*encoder.steps));
	put_frames(&encoder, profile);
	for (uint32_t i = 0; i < tree.path_count; i++) {
		encoder.steps[i] = step_of(&encoder, &tree.paths[i]);
		if (tree_path_has_values(&tree, i))
			put_sample(&encoder, i);
	}
	put_number(&encoder.profile, PROFILE_DURATION_NANOS, profile_counted_ns(profile));
	put_comments(&encoder, profile, options);
	if (tree.metric_count)
		put_text(&encoder, &encoder.profile, PROFILE_DEFAULT_SAMPLE_TYPE,
			 tree.metrics[view_metric(&tree, options)]);
	put_strings(&encoder);
	write_gzip(out, &encoder.profile);
	free(encoder.profile.bytes);
	free(encoder.lines);
	free(encoder.steps);
	map_free(&encoder.functions);
	map_free(&encoder.locations);
	numbering_close(&encoder.strings);
	numbering_close(&encoder.modules);
	profile_tree_free(&tree);
}
