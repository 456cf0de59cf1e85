#include "report/text/slow_lines.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "core/log.h"
#include "core/shorten.h"
#include "core/system.h"
#include "core/text.h"
#include "report/view/figure.h"
#include "report/view/keys.h"
#include "report/view/why.h"

#define LINE_NS (NS_PER_SECOND / SLOW_LINES_PER_SECOND)

static void put_part(FILE *out, const char *name, uint64_t ns)
{
	fprintf(out, ", %s %s", name, figure_duration((double)ns).text);
}

static void put_split(FILE *out, const struct profile *profile, const struct ended_call *ended)
{
	const struct profile_call *call = &ended->call;
	int wall = profile_find_measured(profile, "wall-ns");
	int cpu = profile_find_measured(profile, "cpu-ns");

	if (wall >= 0)
		fprintf(out, " took %s", figure_duration((double)call->counters[wall]).text);
	if (ended->is_unwound)
		fputs(" until it was unwound", out);
	if (wall < 0 || cpu < 0)
		return;
	fprintf(out, ": running %s", figure_duration((double)call->counters[cpu]).text);
	if (!call->has_split || ended->is_unwound) {
		put_part(out, "off-CPU", call->counters[wall] - call->counters[cpu]);
		return;
	}
	put_part(out, "run-queue", call->run_queue_ns);
	put_part(out, "blocked", call->blocked_ns);
}

static void put_causes(FILE *out, const struct profile_call *call)
{
	char *reasons = why_reasons(call);

	fprintf(out, "  why: %s", reasons);
	free(reasons);
}

static void put_value(FILE *out, const char *expression, const char *text)
{
	fputs("  ", out);
	text_print(out, expression);
	fputc('=', out);
	text_print(out, text);
}

char *slow_line(const struct profile *profile, const struct ended_call *ended)
{
	const struct profile_call *call = &ended->call;
	struct text_buffer line;
	FILE *out = text_buffer_open(&line);

	fprintf(out, "%s %s  %d ", figure_time_of_day(call->started_unix_ns, false).text,
		or_empty(local_time(call->started_unix_ns).tm_zone), call->tid);
	text_print(out, or_empty(call->thread_name));
	fprintf(out, "  %s", brief_name(ended->name).text);
	put_split(out, profile, ended);
	if (call->why.is_known)
		put_causes(out, call);

	size_t count;
	struct named_value *values = values_of_call(ended->keyed_by, call, &count);

	for (size_t i = 0; i < count; i++)
		put_value(out, values[i].name, values[i].text);
	free(values);
	return text_buffer_close(&line);
}

void slow_lines_print(struct slow_lines *lines, const struct profile *profile,
		      const struct ended_call *ended, uint64_t now_ns)
{
	if (lines->paid_until_ns >= now_ns + SLOW_LINES_BURST * LINE_NS) {
		slow_lines_miss(lines, 1);
		return;
	}
	lines->paid_until_ns = MAX(lines->paid_until_ns, now_ns) + LINE_NS;
	if (lines->untold && now_ns >= lines->told_at_ns + NS_PER_SECOND) {
		log_note("%" PRIu64 " more slow call%s had no line", lines->untold,
			 plural(lines->untold));
		lines->untold = 0;
		lines->told_at_ns = now_ns;
	}

	char *line = slow_line(profile, ended);

	log_note("%s", line);
	free(line);
}

void slow_lines_miss(struct slow_lines *lines, uint64_t count)
{
	lines->dropped += count;
	lines->untold += count;
}

void slow_lines_warn(const struct slow_lines *lines, struct notes *warnings)
{
	if (lines->dropped)
		notes_add(warnings,
			  "%" PRIu64 " slow call%s got no line, as they came faster than %d a "
			  "second; the figures have them all; raise --slower-than",
			  lines->dropped, plural(lines->dropped), SLOW_LINES_PER_SECOND);
}
