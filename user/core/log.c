#include "core/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static bool verbose_level;

void log_set_verbose(bool verbose)
{
	verbose_level = verbose;
}

bool log_is_verbose(void)
{
	return verbose_level;
}

__attribute__((format(printf, 2, 0))) static void print(const char *label, const char *format,
							va_list args)
{
	char *text;

	if (vasprintf(&text, format, args) < 0)
		return;
	fprintf(stderr, "pmbpf: %s%s\n", label, text);
	free(text);
}

int log_error(int error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print("", format, args);
	va_end(args);
	return -error;
}

void log_warning(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print("warning: ", format, args);
	va_end(args);
}

void log_note(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print("", format, args);
	va_end(args);
}

void log_debug(const char *format, ...)
{
	va_list args;

	if (!verbose_level)
		return;
	va_start(args, format);
	print("debug: ", format, args);
	va_end(args);
}
