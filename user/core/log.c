#include "core/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/system.h"
#include "core/text.h"
#include "core/writer.h"

#define MAX_BACKLOG_BYTES ((size_t)1 << 20)
/* Room for the line that counts the dropped ones. */
#define NOTE_BYTES 128

static uint64_t verbose_since_ns; /* 0 without -v */

static struct {
	pthread_mutex_t lock;
	struct writer *writer;
	char *held; /* NULL unless they are being held */
	size_t held_bytes, dropped;
	char *last_held;
} messages = { .lock = PTHREAD_MUTEX_INITIALIZER };

void log_set_verbose(bool verbose)
{
	verbose_since_ns = verbose ? monotonic_ns() : 0;
}

/* These take over the text. */
static void pass_on(char *text)
{
	size_t length = strlen(text);

	if (messages.held) {
		memcpy(messages.held + messages.held_bytes, text, length + 1);
		messages.held_bytes += length;
		free(text);
	} else if (messages.writer) {
		writer_send_now(messages.writer, text, length);
	} else {
		fputs(text, stderr);
		free(text);
	}
}

static char *after_dropped(char *text)
{
	if (!messages.dropped)
		return text;
	char *both = alloc_printf("pmbpf: warning: %zu messages were dropped while standard error "
				  "took no more\n%s",
				  messages.dropped, text);

	messages.dropped = 0;
	free(text);
	return both;
}

static void emit(char *text, bool is_detail)
{
	/* What only -v shows must not crowd out an error. */
	size_t limit = is_detail ? MAX_BACKLOG_BYTES / 2 : MAX_BACKLOG_BYTES - NOTE_BYTES;

	pthread_mutex_lock(&messages.lock);
	size_t backlog = messages.held ? messages.held_bytes
				       : (messages.writer ? writer_backlog(messages.writer) : 0);

	if (messages.held) {
		free(messages.last_held);
		messages.last_held = alloc_string(text);
	}
	if ((backlog || messages.held) && backlog + strlen(text) > limit) {
		messages.dropped++;
		free(text);
	} else {
		pass_on(after_dropped(text));
	}
	pthread_mutex_unlock(&messages.lock);
}

struct writer *log_in_background(void)
{
	if (!messages.writer)
		messages.writer = writer_open(STDERR_FILENO, NULL, NULL);
	return messages.writer;
}

void log_count_dropped(void)
{
	pthread_mutex_lock(&messages.lock);
	if (messages.dropped && !messages.held)
		pass_on(after_dropped(alloc_string("")));
	pthread_mutex_unlock(&messages.lock);
}

void log_hold(bool holds)
{
	pthread_mutex_lock(&messages.lock);
	char *held = messages.held;

	if (holds && !held) {
		messages.held = alloc_zeroed(MAX_BACKLOG_BYTES, 1);
	} else if (!holds && held) {
		messages.held = NULL;
		messages.held_bytes = 0;
		if (*held)
			pass_on(after_dropped(alloc_string(held)));
		free(held);
	}
	pthread_mutex_unlock(&messages.lock);
}

char *log_last_held(void)
{
	pthread_mutex_lock(&messages.lock);
	char *text = messages.last_held;

	messages.last_held = NULL;
	pthread_mutex_unlock(&messages.lock);
	if (!text)
		return NULL;
	char *end = strrchr(text, '\n');

	if (end && !end[1])
		*end = '\0';
	end = strrchr(text, '\n');
	char *line = text_escape(end ? end + 1 : text);

	free(text);
	return line;
}

void log_spill(int fd)
{
	if (messages.held && write(fd, messages.held, messages.held_bytes) > 0)
		messages.held_bytes = 0;
}

void log_library(const char *format, va_list args)
{
	char *text;

	if (verbose_since_ns && vasprintf(&text, format, args) >= 0)
		emit(text, true);
}

__attribute__((format(printf, 2, 0))) static void print(const char *label, const char *format,
							va_list args, bool is_detail)
{
	struct text_buffer line;
	char *text;

	if (vasprintf(&text, format, args) < 0)
		return;
	/* One write, so that the target's own messages cannot land inside the line. */
	fprintf(text_buffer_open(&line), "pmbpf: %s", label);
	text_print_lines(line.stream, text);
	fputc('\n', line.stream);
	emit(text_buffer_close(&line), is_detail);
	free(text);
}

int log_error(int error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print("", format, args, false);
	va_end(args);
	return -error;
}

void log_warning(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print("warning: ", format, args, false);
	va_end(args);
}

void log_note(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print("", format, args, false);
	va_end(args);
}

void log_debug(const char *format, ...)
{
	char label[32];
	va_list args;

	if (!verbose_since_ns)
		return;
	snprintf(label, sizeof(label),
		 "%.1f ms: ", (double)(monotonic_ns() - verbose_since_ns) / NS_PER_MS);
	va_start(args, format);
	print(label, format, args, true);
	va_end(args);
}
