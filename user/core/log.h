/* Messages to standard error. Control characters in them, but for newlines, are escaped. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>

#define EXIT_PMBPF_ERROR 125

void log_set_verbose(bool verbose);

/* Prints what failed, why, and what to do. Returns -error, for `return log_error(EINVAL, ...)`. */
int log_error(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));
void log_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Shown with -v only. */
void log_debug(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The same for a library's message, which has its own prefix and newline. */
void log_library(const char *format, va_list args) __attribute__((format(printf, 1, 0)));

/*
 * From now on no message waits for standard error. Past a backlog of 1 MiB they are dropped, and
 * counted. Returns their writer, for the caller to wait on before it exits.
 */
struct writer *log_in_background(void);
/* Tells of dropped messages now, and not with the next one. */
void log_count_dropped(void);
/* While a screen covers standard error, messages are kept back. Releasing sends them. */
void log_hold(bool holds);
/* The last line that was kept back since the call before, or NULL. The caller frees it. */
char *log_last_held(void);
/* Writes what was kept back to `fd`, with only the calls that a signal handler may make. */
void log_spill(int fd);
