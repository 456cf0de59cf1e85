#include "symbols/elf/needed.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/rights.h"
#include "symbols/elf/image_parts.h"

#define CACHE_PATH "/etc/ld.so.cache"
#define CACHE_MAGIC "glibc-ld.so.cache1.1"
#define CACHE_ENTRIES_OFFSET 48
#define PRELOAD_PATH "/etc/ld.so.preload"
/* Far beyond any real program, so that a damaged one cannot keep the search going. */
#define MAX_ATTEMPTS 200000

struct cache_entry {
	uint32_t flags, name, path, unused;
	uint64_t hwcap;
};

struct object {
	struct image *image;
	char *origin;
	size_t parent; /* the object that asked for it; LOOKUP_NONE for the program */
};

struct search {
	struct object *objects; /* the program comes first */
	size_t count;
	struct name_index known; /* names that need no search, or no second one */
	const char *library_path;
	const char *triplet;
	const char *const *subfolders;
	struct bytes cache;
	size_t attempts;
	char *refused; /* the first path that was denied in the search for one library */
};

/* The folders that glibc tries inside each folder, best first; the last is the folder itself. */
static const char *const *hwcaps_subfolders(unsigned machine)
{
	static const char *const all[] = { "glibc-hwcaps/x86-64-v4/", "glibc-hwcaps/x86-64-v3/",
					   "glibc-hwcaps/x86-64-v2/", "", NULL };
	size_t levels = 0;

#ifdef __x86_64__
	bool v2 = __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt");
	bool v3 = v2 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
		  __builtin_cpu_supports("fma");
	bool v4 = v3 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512cd") &&
		  __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");

	levels = v2 + v3 + v4;
#endif
	return all + 3 - (machine == EM_X86_64 ? levels : 0);
}

/* With a zero after the end; empty if the file cannot be read. */
static struct bytes read_file(const char *path)
{
	struct bytes bytes = { 0 };
	struct stat status;
	int fd = open_regular_file(-1, path);

	if (fd < 0)
		return bytes;
	if (fstat(fd, &status) == 0) {
		uint8_t *data = alloc_zeroed(status.st_size + 1, 1);
		ssize_t size = read(fd, data, status.st_size);

		bytes = (struct bytes){ data, size > 0 ? size : 0 };
	}
	close(fd);
	return bytes;
}

static char *folder_of(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? alloc_printf("%.*s", (int)(slash - path), path) : alloc_string(".");
}

static void add_object(struct search *search, struct image *image, const char *path, size_t parent)
{
	*ARRAY_APPEND(search->objects, search->count) =
		(struct object){ image, folder_of(path), parent };
	if (image->info.soname)
		name_index_add(&search->known, image->info.soname);
}

/* True if the search for this library is over. */
static bool try_file(struct search *search, const char *path, size_t parent)
{
	if (++search->attempts > MAX_ATTEMPTS)
		return true;

	int fd = open_regular_file(-1, path);
	if (fd == -EACCES && !search->refused)
		search->refused = alloc_string(path);
	if (fd < 0)
		return false;

	char *real = rights_real_path(path), *why;
	struct image *image;
	int error = image_open(fd, real ? real : path, -1, &image, &why);

	free(real);
	if (error) {
		log_debug("passing over %s, which %s", path, why);
		free(why);
		return false;
	}

	bool fits = image->info.machine == search->objects[0].image->info.machine, is_new = true;
	for (size_t i = 0; i < search->count; i++) {
		const struct image_info *other = &search->objects[i].image->info;

		is_new &= other->device != image->info.device || other->inode != image->info.inode;
	}
	if (fits && is_new)
		add_object(search, image, path, parent);
	else
		image_close(image);
	return fits;
}

/* The length of $NAME or ${NAME} at the start of the text, or 0. */
static size_t token_length(const char *text, const char *name)
{
	size_t length = strlen(name);

	if (text[0] != '$')
		return 0;
	if (text[1] == '{')
		return strncmp(text + 2, name, length) == 0 && text[2 + length] == '}' ? length + 3
										       : 0;
	if (strncmp(text + 1, name, length) != 0)
		return 0;
	return isalnum((unsigned char)text[1 + length]) || text[1 + length] == '_' ? 0 : length + 1;
}

static char *expand(const struct search *search, const char *text, size_t length, size_t owner)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const char *platform = (const char *)getauxval(AT_PLATFORM);
	char *lib = alloc_printf("lib/%s", search->triplet), *result = NULL;
	const char *const tokens[][2] = { { "ORIGIN", search->objects[owner].origin },
					  { "LIB",
					    access("/etc/debian_version", F_OK) ? "lib64" : lib },
					  { "PLATFORM", platform ? platform : "" } };
	size_t count = 0;

	for (size_t at = 0; at < length && count < PATH_MAX;) {
		size_t i = 0, skip = 0;

		while (i < ARRAY_SIZE(tokens) && !(skip = token_length(text + at, tokens[i][0])))
			i++;
		if (!skip)
			*ARRAY_APPEND(result, count) = text[at++];
		for (const char *value = skip ? tokens[i][1] : ""; *value; value++)
			*ARRAY_APPEND(result, count) = *value;
		at += skip;
	}
	*ARRAY_APPEND(result, count) = '\0';
	free(lib);
	return result;
}

/* `owner` is the object whose folder $ORIGIN stands for. */
static bool try_folders(struct search *search, const char *list, size_t owner, const char *name,
			size_t parent)
{
	bool found = false;

	while (list && !found) {
		size_t length = strcspn(list, list == search->library_path ? ":;" : ":");
		char *folder = length ? expand(search, list, length, owner) : alloc_string(".");

		for (const char *const *sub = search->subfolders; *sub && !found; sub++) {
			char *path = alloc_printf("%s/%s%s", folder, *sub, name);

			found = try_file(search, path, parent);
			free(path);
		}
		free(folder);
		list = list[length] ? list + length + 1 : NULL;
	}
	return found;
}

static bool try_cache(struct search *search, const char *name, size_t parent)
{
	/* Before glibc 2.32, a table in an older format comes first. */
	const uint8_t *start = search->cache.data ? memmem(search->cache.data, search->cache.size,
							   CACHE_MAGIC, strlen(CACHE_MAGIC))
						  : NULL;
	if (!start)
		return false;

	struct bytes cache = bytes_from(search->cache, start - search->cache.data);
	uint64_t count = bytes_number(cache, strlen(CACHE_MAGIC), 4);
	struct cache_entry entry;

	for (const char *const *sub = search->subfolders; *sub; sub++) {
		for (uint64_t i = 0;
		     i < count && bytes_copy(cache, CACHE_ENTRIES_OFFSET + i * sizeof(entry),
					     &entry, sizeof(entry));
		     i++) {
			if ((entry.hwcap != 0) != (**sub != '\0'))
				continue;

			const char *key = bytes_string(cache, entry.name);
			const char *path = bytes_string(cache, entry.path);

			if (key && path && strcmp(key, name) == 0 && strstr(path, *sub) &&
			    try_file(search, path, parent))
				return true;
		}
	}
	return false;
}

static bool try_system(struct search *search, const char *name, size_t parent)
{
	if (search->objects[parent].image->dynamic.flags_1 & DF_1_NODEFLIB)
		return false;
	if (try_cache(search, name, parent))
		return true;

	char *folders = alloc_printf("/lib/%s:/usr/lib/%s:/lib64:/usr/lib64:/lib:/usr/lib",
				     search->triplet, search->triplet);
	bool found = try_folders(search, folders, parent, name, parent);

	free(folders);
	return found;
}

static bool find_library(struct search *search, const char *name, size_t parent)
{
	const char *runpath = search->objects[parent].image->dynamic.runpath;

	if (strchr(name, '/')) {
		char *path = expand(search, name, strlen(name), parent);
		bool found = try_file(search, path, parent);

		free(path);
		return found;
	}
	/* An RPATH serves all that its owner brings in; a RUNPATH only its owner, and wins. */
	for (size_t i = parent; !runpath && i != LOOKUP_NONE; i = search->objects[i].parent) {
		const struct dynamic *dynamic = &search->objects[i].image->dynamic;

		if (!dynamic->runpath && try_folders(search, dynamic->rpath, i, name, parent))
			return true;
	}
	return try_folders(search, search->library_path, 0, name, parent) ||
	       try_folders(search, runpath, parent, name, parent) ||
	       try_system(search, name, parent);
}

static void load(struct search *search, const char *name, size_t parent)
{
	if (name_index_find(&search->known, name) != LOOKUP_NONE)
		return;
	if (find_library(search, name, parent))
		name_index_add(&search->known, name);
	else if (search->refused && rights_have_invoker())
		log_warning("cannot read %s, which %s needs: %s%s", search->refused,
			    search->objects[parent].image->info.path, strerror(EACCES),
			    rights_advice(EACCES));
	else
		log_debug("cannot find %s, which %s needs", name,
			  search->objects[parent].image->info.path);
	free(search->refused);
	search->refused = NULL;
}

/* Cuts up the list, which must outlive the search. */
static void preload(struct search *search, char *list)
{
	for (char *name; (name = strsep(&list, ": \t\n"));) {
		if (*name)
			load(search, name, 0);
	}
}

static void blank_comments(char *text)
{
	while (text && (text = strchr(text, '#')))
		memset(text, ' ', strcspn(text, "\n"));
}

/* The loader ignores its environment in a program that changes user or group. */
static const char *loader_variable(const struct image *program, const char *name)
{
	const char *value = getenv(name);
	struct stat status;

	if (!value || !*value || fstat(program->info.fd, &status) != 0 ||
	    ((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
	    ((status.st_mode & S_ISGID) && status.st_gid != getgid()))
		return NULL;
	return value;
}

void needed_open(struct image *program, struct image ***libraries, size_t *count)
{
	unsigned machine = program->info.machine;
	struct search search = {
		.library_path = loader_variable(program, "LD_LIBRARY_PATH"),
		.triplet = machine == EM_X86_64 ? "x86_64-linux-gnu" : "aarch64-linux-gnu",
		.subfolders = hwcaps_subfolders(machine),
		.cache = read_file(CACHE_PATH),
	};
	char *from_environment = alloc_string(loader_variable(program, "LD_PRELOAD"));
	char *from_file = (char *)read_file(PRELOAD_PATH).data;
	char *real = rights_real_path(program->info.path);

	add_object(&search, program, real ? real : program->info.path, LOOKUP_NONE);
	if (program->info.interpreter) {
		try_file(&search, program->info.interpreter, 0);
		preload(&search, from_environment);
		blank_comments(from_file);
		preload(&search, from_file);
	}
	for (size_t i = 0; i < search.count; i++) {
		const struct dynamic *dynamic = &search.objects[i].image->dynamic;

		for (size_t k = 0; k < dynamic->needed_count; k++)
			load(&search, dynamic->needed[k], i);
	}

	*count = search.count - 1;
	*libraries = alloc_zeroed(*count, sizeof(struct image *));
	for (size_t i = 0; i < search.count; i++) {
		if (i > 0)
			(*libraries)[i - 1] = search.objects[i].image;
		free(search.objects[i].origin);
	}
	name_index_free(&search.known);
	free(search.objects);
	free(search.refused);
	free((void *)search.cache.data);
	free(from_environment);
	free(from_file);
	free(real);
}
