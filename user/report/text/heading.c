#include "report/text/heading.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/text.h"
#include "report/view/figure.h"
#include "report/view/shorten.h"

#define MOST_PIDS 4

static void describe_pids(FILE *out, const struct profile *profile)
{
	if (profile->pid_count < 2) {
		if (profile->pid > 0)
			fprintf(out, " (pid %d)", profile->pid);
		return;
	}
	for (size_t i = 0; i < MIN(profile->pid_count, MOST_PIDS); i++)
		fprintf(out, "%s%d", i ? ", " : " (pids ", profile->pids[i]);
	if (profile->pid_count > MOST_PIDS)
		fprintf(out, " and %zu more", profile->pid_count - MOST_PIDS);
	fputc(')', out);
}

static char *describe_span(const struct profile *profile, bool continues)
{
	struct text_buffer span;
	FILE *out = text_buffer_open(&span);

	if (!profile->cgroup)
		describe_pids(out, profile);
	if (profile->interval)
		fprintf(out, ": interval from %.3fs to %.3fs",
			(double)profile->interval_start_ns / 1e9,
			(double)profile->elapsed_ns / 1e9);
	else
		fprintf(out, ": %s%s", continues ? "whole run, " : "",
			figure_duration((double)profile->elapsed_ns).text);
	if (profile->has_exit_status)
		fprintf(out, ", exit status %d", profile->exit_status);
	return text_buffer_close(&span);
}

static char *describe_target(const struct profile *profile)
{
	struct text_buffer target;
	FILE *out = text_buffer_open(&target);

	if (profile->cgroup) {
		fputs("cgroup ", out);
		text_print(out, profile->cgroup);
	} else if (!profile->command_count) {
		fputs(profile->sampling.event && profile->pid <= 0 ? "all processes" : "profile",
		      out);
	}
	for (size_t i = 0; !profile->cgroup && i < profile->command_count; i++) {
		fputs(i ? " " : "", out);
		text_print(out, profile->command[i]);
	}
	return text_buffer_close(&target);
}

void heading_write(const struct page *page, const struct profile *profile, bool continues)
{
	const size_t least_room = 8, width = page_width(page);
	char *span = describe_span(profile, continues), *target = describe_target(profile);
	size_t room = width - MIN(strlen(span), width - least_room);
	char *fitted = shorten_middle(target, room);

	span[text_head(span, width - room)] = '\0';
	page_styled(page, STYLE_BOLD, fitted);
	fprintf(page->out, "%s\n", span);
	free(fitted);
	free(target);
	free(span);
}
