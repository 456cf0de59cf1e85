#include "report/html/samples.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/json.h"
#include "core/text.h"
#include "report/view/annotation.h"
#include "report/view/frames.h"
#include "report/view/idle.h"

static void write_frames(FILE *out, const struct profile_tree *tree)
{
	fputs("\"frames\":[", out);
	for (size_t i = 0; i < tree->frame_count; i++) {
		const struct profile_frame *frame = &tree->frames[i];
		char *place = frame_place(frame);

		json_count(out, i ? ",[" : "[", frame_origin(frame));
		json_count(out, ",", frame->is_inlined);
		fputc(',', out);
		text_print_json(out, place);
		fputc(']', out);
		free(place);
	}
	fputc(']', out);
}

static void write_idle(FILE *out, const struct profile_tree *tree, const struct idle_threads *idle)
{
	fputs(",\"idle\":[", out);
	for (size_t i = 0; idle && i < tree->task_count; i++)
		json_count(out, i ? "," : "", idle_threads_set_aside_ns(idle, &tree->tasks[i]));
	fputc(']', out);
}

static void write_costs(FILE *out, const struct annotation_cost *costs, size_t count)
{
	while (count && !costs[count - 1].total)
		count--;
	fputs(",\"costs\":[", out);
	for (size_t i = 0; i < count; i++) {
		json_count(out, i ? ",[" : "[", costs[i].direct);
		json_count(out, ",", costs[i].self);
		json_count(out, ",", costs[i].total);
		fputc(']', out);
	}
	fputc(']', out);
}

/* A row has its file only where that changes. */
static void write_rows(FILE *out, const struct annotation *annotation, size_t metric_count)
{
	const char *file = "";

	fputs(",\"rows\":[", out);
	for (size_t i = 0; i < annotation->row_count; i++) {
		const struct annotation_row *row = &annotation->rows[i];

		json_comma(out, i);
		json_open(out, "text", row->text);
		if (row->file && strcmp(row->file, file) != 0)
			json_text_field(out, "file", file = row->file);
		if (row->line)
			json_count_field(out, "line", (uint64_t)row->line);
		if (row->vaddr)
			fprintf(out, ",\"address\":\"%" PRIx64 "\"", row->vaddr);
		fputs(row->follows_gap ? ",\"gap\":true" : "", out);
		write_costs(out, row->costs, metric_count);
		fputc('}', out);
	}
	fputc(']', out);
}

static void write_annotations(FILE *out, const struct annotations *annotations)
{
	fputs(",\"metrics\":", out);
	json_texts(out, (char *const *)annotations->metrics, annotations->metric_count);
	fputs(",\"wholes\":[", out);
	for (size_t i = 0; i < annotations->metric_count; i++)
		json_count(out, i ? "," : "", annotations->wholes[i]);
	fputs("],\"annotations\":[", out);
	for (size_t i = 0; i < annotations->count; i++) {
		const struct annotation *annotation = &annotations->items[i];

		json_comma(out, i);
		json_open(out, "name", annotation->name);
		json_text_field(out, "module", annotation->module);
		json_text_field(out, "lack", annotation_lack(annotation));
		fprintf(out, ",\"isNamed\":%s,\"isMixed\":%s", json_boolean(annotation->is_named),
			json_boolean(annotation->is_called && annotation->is_inlined));
		json_count_field(out, "omitted", annotation->omitted);
		write_costs(out, annotation->costs, annotations->metric_count);
		write_rows(out, annotation, annotations->metric_count);
		fputc('}', out);
	}
	fputc(']', out);
}

void html_write_samples(FILE *out, const struct profile_tree *tree,
			const struct view_options *options)
{
	fputc('{', out);
	write_frames(out, tree);
	write_idle(out, tree, options->idle_threads);
	write_annotations(out,
			  options->annotations ? options->annotations : &(struct annotations){ 0 });
	fputc('}', out);
}
