#include "report/view/frames.h"

#include <stdlib.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/spelling.h"
#include "core/str.h"
#include "core/suffix.h"
#include "core/text.h"
#include "report/view/shorten.h"

#define NAME_LEAST_WIDTH 8

bool frame_is_system(const struct profile_frame *frame)
{
	static const char *const parts[] = { "[kernel]", "[vdso]", "[vsyscall]" };
	static const char *const folders[] = { "/lib/", "/lib32/", "/lib64/", "/libx32/" };
	const char *module = frame->module ? frame->module : "";
	const char *suffix = strstr(basename(module), ".so");
	const char *path = starts_with(module, "/usr/") ? module + strlen("/usr") : module;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (strcmp(module, parts[i]) == 0)
			return true;
	}
	for (size_t i = 0; suffix && strchr(". ", suffix[strlen(".so")]) && i < ARRAY_SIZE(folders);
	     i++) {
		if (starts_with(path, folders[i]))
			return true;
	}
	return false;
}

bool frame_is_wait(const struct profile_frame *frame)
{
	return frame->module && strcmp(frame->module, OFF_CPU_MODULE) == 0;
}

/* By name, since these are often linked or inlined into the program. */
static bool is_of_runtime(const char *name)
{
	static const char *const starts[] = {
		"__",        "_IO_",     "pthread_", "sem_",        "futex_",   "epoll_",
		"std::",     "core::",   "alloc::",  "parking_lot", "runtime.", "runtime/",
		"internal/", "syscall.", "sync.",    "time.",       "os.",      "net.",
		"io.",       "bufio.",   "java.",    "jdk.",        "sun.",     "Ljava/",
		"Ljdk/",     "Lsun/",    "uv_",      "v8::",        "node::",   "Builtin:",
		"Builtins_", NULL,
	};
	static const char *const names[] = {
		"syscall",     "read",      "write",    "pread",   "pwrite",    "readv",
		"writev",      "recv",      "recvfrom", "recvmsg", "send",      "sendto",
		"sendmsg",     "accept",    "accept4",  "connect", "poll",      "ppoll",
		"select",      "pselect",   "sleep",    "usleep",  "nanosleep", "clock_nanosleep",
		"fsync",       "fdatasync", "flock",    "wait4",   "waitpid",   "pause",
		"Interpreter", NULL,
	};
	/* A JVM's map begins with the return type. */
	const char *second = name + strcspn(name, " (<");

	return is_among(name, names) || starts_with_any(name + strspn(name, "<&"), starts) ||
	       (*second == ' ' && starts_with_any(second + 1, starts));
}

enum frame_origin frame_origin(const struct profile_frame *frame)
{
	const char *file = frame->module ? basename(frame->module) : "";

	if (!frame->name || !frame->module || *frame->name == '[' || is_of_runtime(frame->name))
		return ORIGIN_RUNTIME;
	if ((*file == '[' && strcmp(file, "[jit]") != 0) ||
	    starts_with_any(file, STRINGS("libc.so", "libpthread", "ld-", "libstdc++", "libc++")))
		return ORIGIN_RUNTIME;
	return frame_is_system(frame) ? ORIGIN_LIBRARY : ORIGIN_PROGRAM;
}

const struct profile_line *frame_line(const struct profile_frame *frame)
{
	return frame->line_count && frame->lines[0].file ? &frame->lines[0] : NULL;
}

char *frame_place(const struct profile_frame *frame)
{
	const struct profile_line *line = frame_line(frame);

	if (!line)
		return NULL;
	return line->line > 0 ? alloc_printf("%s:%d", line->file, line->line)
			      : alloc_printf("%s:?", line->file);
}

char *frame_qualified_name(const struct profile_frame *frame)
{
	char *name = alloc_string(frame->name ? frame->name : "");
	const char *clone = strstr(name, " [clone ");

	clone = clone ? clone : suffix_find(name);
	if (clone)
		name[clone - name] = '\0';
	/* Go's `main.(*T).M` has no argument list to drop. */
	if (strstr(name, ".("))
		return name;

	char *canonical = spelling_canonical(name);
	char *key = spelling_reduce(canonical, KEEP_NOTHING);

	free(canonical);
	free(name);
	return key;
}

char *frame_bare_name(const struct profile_frame *frame)
{
	char *key = frame_qualified_name(frame), *end = key + strlen(key);

	while (end > key && !spelling_is_word(end[-1]))
		end--;

	char *start = end;

	while (start > key && spelling_is_word(start[-1]))
		start--;
	*end = '\0';
	return memmove(key, start, (size_t)(end - start) + 1);
}

char *frame_label(const struct profile_frame *frame, bool with_place, size_t columns)
{
	char *name = alloc_string(frame->name ? frame->name : "");
	char *place = with_place ? frame_place(frame) : NULL;
	char *reason = frame_is_wait(frame) ? strrchr(name, '[') : NULL;
	struct text_buffer marks;

	fputs(frame->is_inlined ? MARK_INLINED : "", text_buffer_open(&marks));
	if (reason && reason > name && reason[-1] == ' ') {
		text_print(marks.stream, reason - 1);
		reason[-1] = '\0';
	}
	if (place) {
		char *fitted = shorten_middle(place, MAX(columns / 2, NAME_LEAST_WIDTH));

		fprintf(marks.stream, " at %s", fitted);
		free(fitted);
	}

	size_t taken = text_width(text_buffer_close(&marks));
	size_t room = MAX(columns - MIN(taken, columns), MIN(columns, NAME_LEAST_WIDTH));
	char *fitted = shorten_name(name, room);
	char *label = alloc_printf("%s%s", fitted, marks.text);

	label[text_head(label, columns)] = '\0';
	free(fitted);
	free(marks.text);
	free(place);
	free(name);
	return label;
}
