#include "report/view/frames.h"

#include <stdlib.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/spelling.h"
#include "core/str.h"
#include "core/suffix.h"
#include "core/text.h"

#define NAME_LEAST_WIDTH 8

bool frame_is_system(const struct profile_frame *frame)
{
	static const char *const parts[] = { KERNEL_MODULE, "[vdso]", "[vsyscall]" };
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
	const char *const *starts =
		STRINGS("__", "_IO_", "pthread_", "sem_", "futex_", "epoll_",
			"std::", "core::", "alloc::", "parking_lot", "runtime.", "runtime/",
			"internal/", "syscall.", "sync.", "time.", "os.", "net.", "io.", "bufio.",
			"java.", "jdk.", "sun.", "Ljava/", "Ljdk/", "Lsun/",
			"Builtin:", "Builtins_", "StubRoutines", "os::", "Parker::");
	const char *const *names =
		STRINGS("_start", "start_thread", "clone", "clone3", "syscall", "read", "write",
			"pread", "pwrite", "readv", "writev", "recv", "recvfrom", "recvmsg", "send",
			"sendto", "sendmsg", "accept", "accept4", "connect", "poll", "ppoll",
			"select", "pselect", "sleep", "usleep", "nanosleep", "clock_nanosleep",
			"fsync", "fdatasync", "flock", "wait4", "waitpid", "pause", "Interpreter");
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
	if ((*file == '[' && strcmp(file, JIT_MODULE) != 0) ||
	    starts_with_any(file, STRINGS("libc.so", "libpthread", "ld-", "libstdc++", "libc++")))
		return ORIGIN_RUNTIME;
	/* Node links its libraries in, and the program is the JavaScript. */
	if (frame_is_system(frame) || strcmp(file, "libjvm.so") == 0 ||
	    starts_with_any(frame->name, STRINGS("uv_", "v8::", "node::")))
		return ORIGIN_LIBRARY;
	return ORIGIN_PROGRAM;
}

uint32_t *frames_find_owners(const struct profile_tree *tree)
{
	uint32_t *owners = alloc_zeroed(tree->path_count, sizeof(*owners));
	uint8_t *origins = alloc_zeroed(tree->frame_count, sizeof(*origins));

	for (size_t i = 0; i < tree->frame_count; i++)
		origins[i] = (uint8_t)frame_origin(&tree->frames[i]);
	for (size_t i = 0; i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];
		bool keeps = path->parent != NO_PARENT &&
			     origins[owners[path->parent]] > origins[path->frame];

		owners[i] = keeps ? owners[path->parent] : path->frame;
	}
	free(origins);
	return owners;
}

const struct profile_line *frame_line(const struct profile_frame *frame)
{
	const struct profile_line *line = frame->line_count ? frame->lines : NULL;

	return line && line->file && line->line > 0 ? line : NULL;
}

char *frame_place(const struct profile_frame *frame)
{
	const struct profile_line *line = frame_line(frame);

	return line ? alloc_printf("%s:%d", line->file, line->line) : NULL;
}

char *frame_fit_place(const struct profile_frame *frame, size_t columns)
{
	char *place = frame_place(frame), *text = place ? text_escape(place) : NULL;
	const char *file = text ? strrchr(text, '/') : NULL;
	size_t taken = file ? text_width(file) + strlen("..") : columns;
	char *fitted = NULL;

	if (taken < columns && text_width(text) > columns)
		fitted =
			alloc_printf("%.*s..%s", (int)text_head(text, columns - taken), text, file);
	else if (text)
		fitted = shorten_middle(text, columns);
	free(text);
	free(place);
	return fitted;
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
	char *place =
		with_place ? frame_fit_place(frame, MAX(columns / 2, NAME_LEAST_WIDTH)) : NULL;
	char *reason = frame_is_wait(frame) ? strrchr(name, '[') : NULL;
	struct text_buffer marks;

	fputs(frame->is_inlined ? MARK_INLINED : "", text_buffer_open(&marks));
	if (reason && reason > name && reason[-1] == ' ') {
		text_print(marks.stream, reason - 1);
		reason[-1] = '\0';
	}
	if (place)
		fprintf(marks.stream, " at %s", place);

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
