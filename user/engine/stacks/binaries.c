#include "engine/stacks/binaries.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/rights.h"
#include "core/system.h"
#include "symbols/elf/symbol_files.h"
#include "symbols/names/name.h"
#include "target/files.h"

#define MAX_UNUSED 64
#define MAX_WARNINGS 5
#define VDSO "[vdso]"
#define PROBES "[probes]"
#define HOOK "[hook]"
#define UNKNOWN "[unknown]"

struct binary {
	char *path;
	uint64_t device, inode;
	size_t users;
	int fd, root_fd; /* until the image is opened; `fd` may be the reason that it cannot be */
	struct account *account; /* of the process whose root that is */
	struct stat status;      /* when it was mapped */
	struct image *image;
	bool is_overwritten;
	struct map places;
	struct file_lines lines;
};

static int copy_vdso(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	if (fd < 0)
		return -ENOENT;

	size_t size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
	if (write(fd, header, size) == (ssize_t)size)
		return fd;
	close(fd);
	return -EIO;
}

static bool has_inode(int fd, const struct mapping *mapping)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_ino == mapping->inode;
}

/* Without `procfs`, in pmbpf's own file system. */
static int open_by_path(const struct procfs *procfs, const struct mapping *mapping)
{
	int fd = procfs ? procfs_open_path(procfs, mapping->path)
			: open_known_file(mapping->path, mapping->device, mapping->inode);

	/* On some file systems, stat() gives another device than the mapping has. */
	if (fd < 0 && !procfs)
		fd = open_regular_file(-1, mapping->path);
	if (fd < 0 || has_inode(fd, mapping))
		return fd;
	close(fd);
	return -ENOENT;
}

/* By now, the process may have mapped another file in that place. */
static int open_if_still_mapped(const struct procfs *procfs, const struct mapping *mapping)
{
	int fd = procfs_open_mapping(procfs, mapping);

	if (fd < 0 || has_inode(fd, mapping))
		return fd;

	/* On an overlay, the inode's number need not be the one that stat() gives. */
	char *path = files_path(fd);
	bool is_same = strstr(path, mapping->path);

	free(path);
	if (is_same)
		return fd;
	close(fd);
	return -ENOENT;
}

static void open_through(struct binary *binary, const struct mapping *mapping, int pid)
{
	struct procfs procfs;

	if (binary->fd >= 0 || pid <= 0 || procfs_open(pid, &procfs))
		return;
	binary->fd = open_if_still_mapped(&procfs, mapping);
	if (binary->fd < 0)
		binary->fd = open_by_path(&procfs, mapping);
	if (binary->fd >= 0) {
		binary->root_fd = fcntl(procfs.root_fd, F_DUPFD_CLOEXEC, 0);
		binary->account = account_copy(procfs.account);
	}
	procfs_close(&procfs);
}

static void open_file(struct binary *binary, const struct mapping *mapping, int pid, int parent_pid)
{
	if (mapping->inode) {
		open_through(binary, mapping, pid);
		open_through(binary, mapping, parent_pid);
		if (binary->fd < 0)
			binary->fd = open_by_path(NULL, mapping);
	} else if (strcmp(binary->path, VDSO) == 0) {
		binary->fd = copy_vdso();
	}
	if (binary->fd >= 0)
		fstat(binary->fd, &binary->status);
}

static void close_descriptors(struct binary *binary)
{
	if (binary->fd >= 0)
		close(binary->fd);
	if (binary->root_fd >= 0)
		close(binary->root_fd);
	account_free(binary->account);
}

static int descriptor_of(const struct binary *binary)
{
	return binary->image ? image_info(binary->image)->fd : binary->fd;
}

/* Its tables describe other code then, even if that happened before they were opened. */
static bool is_overwritten(struct binary *binary)
{
	const struct stat *then = &binary->status;
	struct stat now;

	if (binary->image)
		binary->is_overwritten |= !image_is_intact(binary->image);
	else if (binary->fd >= 0 && fstat(binary->fd, &now) == 0)
		binary->is_overwritten |= now.st_size != then->st_size ||
					  now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
					  now.st_mtim.tv_nsec != then->st_mtim.tv_nsec;
	return binary->is_overwritten;
}

/* NULL for a file. Compilers at run time also use shared memory, so as to map it twice. */
static const char *name_of_memory(const struct binaries *binaries, const struct mapping *mapping)
{
	if (strcmp(mapping->path, VDSO) == 0 || strcmp(mapping->path, "[vsyscall]") == 0)
		return mapping->path;
	if (strncmp(mapping->path, "[uprobes", strlen("[uprobes")) == 0)
		return PROBES;
	if (!mapping->inode && binaries->probe_code &&
	    map_find(binaries->probe_code, (struct key){ mapping->start, 0 }))
		return HOOK;
	return !mapping->inode || strcmp(mapping->path, "/dev/zero") == 0 ? JIT_MODULE : NULL;
}

static bool is_shared_memory(const char *path)
{
	return strncmp(path, "/memfd:", strlen("/memfd:")) == 0 ||
	       strncmp(path, "/dev/shm/", strlen("/dev/shm/")) == 0 ||
	       strncmp(path, "/SYSV", strlen("/SYSV")) == 0;
}

/* Programs are run from shared memory too. One that cannot be opened is more likely a compiler's.
 */
static bool holds_generated_code(const struct mapping *mapping, int pid, int parent_pid)
{
	struct binary trial = { .path = mapping->path, .fd = -ENOENT, .root_fd = -1 };
	char magic[SELFMAG];

	if (!is_shared_memory(mapping->path))
		return false;
	open_file(&trial, mapping, pid, parent_pid);

	bool is_elf = pread(trial.fd, magic, SELFMAG, 0) == SELFMAG &&
		      memcmp(magic, ELFMAG, SELFMAG) == 0;

	close_descriptors(&trial);
	return !is_elf;
}

struct binary *binaries_get(struct binaries *binaries, const struct mapping *mapping, int pid,
			    int parent_pid)
{
	const char *memory = holds_generated_code(mapping, pid, parent_pid)
				     ? JIT_MODULE
				     : name_of_memory(binaries, mapping);
	const char *path = memory ? memory : mapping->path;
	struct mapping wanted = memory ? (struct mapping){ 0 } : *mapping;
	struct binary *binary = NULL;

	for (size_t i = binaries->count; !binary && i-- > 0;) {
		struct binary *known = binaries->items[i];

		if (known->inode == wanted.inode && known->device == wanted.device &&
		    strcmp(known->path, path) == 0 && !is_overwritten(known))
			binary = known;
	}
	if (!binary) {
		binary = alloc_zeroed(1, sizeof(*binary));
		*binary = (struct binary){ .path = alloc_string(path),
					   .device = wanted.device,
					   .inode = wanted.inode,
					   .fd = -ENOENT,
					   .root_fd = -1 };
		*ARRAY_APPEND(binaries->items, binaries->count) = binary;
	}
	if (descriptor_of(binary) < 0 && binary->fd != -ENOEXEC)
		open_file(binary, &wanted, pid, parent_pid);
	return binary;
}

const char *binary_path(const struct binary *binary)
{
	return binary->path;
}

void binary_use(struct binary *binary)
{
	binary->users++;
}

void binary_release(struct binary *binary)
{
	binary->users--;
}

static void warn(struct binaries *binaries, const struct binary *binary, const char *problem)
{
	if (binaries->warnings.count < MAX_WARNINGS)
		notes_add(&binaries->warnings,
			  "%s %s: its functions show as " UNKNOWN
			  ", and stacks may be truncated there",
			  binary->path, problem);
	else
		notes_add(&binaries->warnings, "more files than these could not be read");
}

static const char *why_not_open(int error)
{
	if (error == -EMFILE || error == -ENFILE)
		return "could not be opened (raise `ulimit -n`)";
	if (error == -EACCES || error == -EPERM)
		return rights_have_invoker() ? "may not be read (add --keep-root)"
					     : "may not be read (run pmbpf with sudo)";
	return "was gone before it could be read";
}

static struct image *readable_image(struct binaries *binaries, struct binary *binary)
{
	char *why = NULL;

	if (is_overwritten(binary)) {
		warn(binaries, binary, "was overwritten while in use");
		return NULL;
	}
	if (binary->image || binary->fd == -ENOEXEC)
		return binary->image;
	if (binary->fd < 0) {
		if (binary->inode)
			warn(binaries, binary, why_not_open(binary->fd));
		return NULL;
	}
	if (image_open(binary->fd, binary->path, binary->root_fd, &binary->image, &why))
		warn(binaries, binary, why);
	else
		image_set_account(binary->image, binary->account);
	if (binary->image)
		symbol_files_offer(binaries->symbol_files, binary->image);
	free(why);
	if (binary->root_fd >= 0)
		close(binary->root_fd);
	binary->root_fd = -1;
	binary->fd = -ENOEXEC;
	return binary->image;
}

/* Allocated. */
static char *name_at(struct image *image, uint64_t vaddr, const struct rule *rule, uint64_t *start)
{
	struct extent extent;

	if (rule->flags.is_signal)
		return alloc_string("[signal]");
	if (image_is_plt(image, vaddr))
		return alloc_string("[plt]");
	if (!image_extent_at(image, vaddr + rule->flags.is_planted, &extent))
		return alloc_string(rule->flags.is_outermost ? "_start" : UNKNOWN);
	*start = name_owner_of_piece(image, extent.start);
	return name_of_function(image, *start);
}

/* False if the file does not tell, or was overwritten while it was being read. */
static bool look_up(struct binaries *binaries, struct binary *binary, uint64_t file_offset,
		    struct rule *rule, uint32_t *frame)
{
	struct image *image = readable_image(binaries, binary);
	uint64_t vaddr, start = 0;

	if (!image || !image_vaddr(image, file_offset, &vaddr))
		return false;
	rule_at(image, vaddr, rule);

	char *name = name_at(image, vaddr, rule, &start);
	bool is_sound = readable_image(binaries, binary) != NULL;

	if (is_sound)
		*frame = stacks_frame(binaries->stacks, name, binary->path, start);
	if (is_sound && binaries->stacks->keeps_lines)
		*frame = file_lines_add(&binary->lines, binaries->stacks, *frame, vaddr);
	free(name);
	return is_sound;
}

const struct place *binaries_place(struct binaries *binaries, struct binary *binary,
				   uint64_t file_offset)
{
	/* Without tables all addresses are alike, and generated code has no end of them. */
	struct key key = { .second = descriptor_of(binary) < 0 };

	key.first = key.second ? 0 : file_offset;
	struct place *place = map_find(&binary->places, key);
	if (place)
		return place;

	struct rule rule;
	uint32_t frame;

	if (!look_up(binaries, binary, file_offset, &rule, &frame)) {
		rule_by_frame_pointer(SAMPLED_MACHINE, &rule);
		frame = stacks_frame(binaries->stacks, binary->inode ? UNKNOWN : binary->path,
				     binary->path, 0);
	}

	size_t steps_size = rule.step_count * sizeof(*rule.steps);
	place = map_add(&binary->places, key, sizeof(*place) + steps_size);
	place->frame = frame;
	place->is_hook = strcmp(binary->path, HOOK) == 0;
	place->is_probes = place->is_hook || strcmp(binary->path, PROBES) == 0;
	place->is_generated = strcmp(binary->path, JIT_MODULE) == 0;
	place->flags = rule.flags;
	place->step_count = rule.step_count;
	memcpy(place->steps, rule.steps, steps_size);
	return place;
}

static bool look_up_lines(struct binaries *binaries, struct binary *binary, uint64_t deadline_ns)
{
	uint64_t start_ns = monotonic_ns();

	while (binary->lines.waiting_count && monotonic_ns() < deadline_ns)
		file_lines_look_up(&binary->lines, binaries->stacks, binary->image,
				   &binaries->line_problems);
	binaries->longest_look_up_ns = MAX(binaries->longest_look_up_ns, monotonic_ns() - start_ns);
	return !binary->lines.waiting_count;
}

bool binaries_look_up_lines(struct binaries *binaries, uint64_t deadline_ns)
{
	for (size_t i = 0; i < binaries->count; i++) {
		if (!look_up_lines(binaries, binaries->items[i], deadline_ns))
			return false;
	}
	return true;
}

static bool are_one_build(const struct image *left, const struct image *right)
{
	char *ids[] = { image_build_id(left), image_build_id(right) };
	bool is_same = ids[0] && ids[1] && strcmp(ids[0], ids[1]) == 0;

	free(ids[0]);
	free(ids[1]);
	return is_same;
}

struct image *binaries_image(const struct binaries *binaries, const char *path)
{
	struct image *image = NULL;

	for (size_t i = 0; i < binaries->count; i++) {
		struct binary *binary = binaries->items[i];

		if (!binary->lines.address_count || strcmp(binary->path, path) != 0)
			continue;
		if (is_overwritten(binary) || (image && !are_one_build(image, binary->image)))
			return NULL;
		image = binary->image;
	}
	return image;
}

static void binary_free(struct binary *binary)
{
	file_lines_free(&binary->lines);
	image_close(binary->image);
	close_descriptors(binary);
	map_free(&binary->places);
	free(binary->path);
	free(binary);
}

/* The unused file with the fewest sampled addresses, and among those the oldest. */
static size_t least_needed(const struct binaries *binaries)
{
	size_t least = 0, fewest = SIZE_MAX;

	for (size_t i = 0; fewest && i < binaries->count; i++) {
		const struct binary *binary = binaries->items[i];

		if (!binary->users && binary->lines.address_count < fewest) {
			fewest = binary->lines.address_count;
			least = i;
		}
	}
	return least;
}

void binaries_sweep(struct binaries *binaries)
{
	size_t unused = 0;

	for (size_t i = 0; i < binaries->count; i++)
		unused += !binaries->items[i]->users;
	for (; unused > MAX_UNUSED; unused--) {
		size_t at = least_needed(binaries);

		look_up_lines(binaries, binaries->items[at], UINT64_MAX);
		binary_free(binaries->items[at]);
		binaries->count--;
		memmove(&binaries->items[at], &binaries->items[at + 1],
			(binaries->count - at) * sizeof(struct binary *));
	}
}

void binaries_free(struct binaries *binaries)
{
	for (size_t i = 0; i < binaries->count; i++)
		binary_free(binaries->items[i]);
	free(binaries->items);
	notes_free(&binaries->warnings);
	line_problems_free(&binaries->line_problems);
}
