/* Messages to standard error. Control characters in them, but for newlines, are escaped. */
#pragma once

#include <stdbool.h>

#define EXIT_PMBPF_ERROR 125

void log_set_verbose(bool verbose);
bool log_is_verbose(void);

/* Prints what failed, why, and what to do. Returns -error, for `return log_error(EINVAL, ...)`. */
int log_error(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));
void log_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Shown with -v only. */
void log_debug(const char *format, ...) __attribute__((format(printf, 1, 2)));
