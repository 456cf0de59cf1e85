#include "rig.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/notes.h"
#include "core/system.h"

extern const uint8_t handler_start[], handler_end[];
extern const uint64_t handler_offsets[2];

int target;
static int child;
static FILE *commands, *answers;

void give_up(const char *file, int line, const char *what)
{
	int status;

	fprintf(stderr, "%s:%d: %s\n", file, line, what);
	if (child && waitpid(child, &status, WNOHANG) == child)
		fprintf(stderr, "the target has ended with status %#x\n", status);
	_exit(EXIT_FAILURE);
}

void expect_error(const char *file, int line, int error, int expected)
{
	if (error != expected)
		give_up(file, line, error ? tracee_explain(target, error) : "it did not fail");
}

void expect_text(const char *file, int line, const char *text, const char *expected)
{
	if (strcmp(text, expected) != 0)
		give_up(file, line, alloc_printf("\"%s\", and not \"%s\"", text, expected));
}

char *beside(const char *name)
{
	char *self = realpath("/proc/self/exe", NULL);
	char *path = alloc_printf("%.*s/%s", (int)(strrchr(self, '/') - self), self, name);

	free(self);
	return path;
}

void start_target(int threads)
{
	char *path = beside("busy"), *count = alloc_printf("%d", threads);
	int in[2], out[2];

	EXPECT(!pipe2(in, O_CLOEXEC) && !pipe2(out, O_CLOEXEC));
	target = child = fork();
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(in[0], STDIN_FILENO);
		dup2(out[1], STDOUT_FILENO);
		_exit(execl(path, "busy", count, (char *)NULL));
	}
	close(in[0]);
	close(out[1]);
	commands = fdopen(in[1], "w");
	answers = fdopen(out[0], "r");
	free(path);
	free(count);
	EXPECT_ANSWER("ok", "check");
}

void end_target(void)
{
	int status;

	EXPECT_ANSWER("ok", "check");
	tell("exit 0");
	EXPECT(waitpid(child, &status, 0) == child && status == 0);
	fclose(commands);
	fclose(answers);
	child = 0;
}

void tell(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vfprintf(commands, format, args);
	va_end(args);
	fputc('\n', commands);
	fflush(commands);
}

const char *hear(void)
{
	static char line[128];

	if (!fgets(line, sizeof(line), answers)) {
		usleep(100000);
		give_up(__FILE__, __LINE__, "the target does not answer");
	}
	line[strcspn(line, "\n")] = '\0';
	return line;
}

long status_number(const char *key)
{
	return system_number(system_line(key, "/proc/%d/status", target), 10, -1);
}

static glob_t list(const char *pattern)
{
	char *path = alloc_printf("/proc/%d/%s", target, pattern);
	glob_t found = { 0 };

	glob(path, 0, NULL, &found);
	free(path);
	return found;
}

size_t count_descriptors(void)
{
	glob_t found = list("fd/*");
	size_t count = found.gl_pathc;

	globfree(&found);
	return count;
}

size_t count_mappings(const char *text)
{
	char *path = alloc_printf("/proc/%d/maps", target), line[4400];
	FILE *maps = fopen(path, "re");
	size_t count = 0;

	EXPECT(maps);
	while (fgets(line, sizeof(line), maps))
		count += strstr(line, text) != NULL;
	fclose(maps);
	free(path);
	return count;
}

void await_state(char letter)
{
	glob_t found = list("task/*/status");

	for (size_t i = 0; i < found.gl_pathc; usleep(200)) {
		char *state = system_line("State:", "%s", found.gl_pathv[i]);

		i += !state || *state == letter;
		free(state);
	}
	globfree(&found);
}

bool code_is_intact(int pid)
{
	struct procfs procfs;
	size_t count;
	bool is_intact = true;

	EXPECT_OK(procfs_open(pid, &procfs));
	struct mapping *mappings = procfs_mappings(&procfs, &count);

	for (const struct mapping *at = mappings; at < mappings + count; at++) {
		if (!at->inode || at->is_data)
			continue;
		size_t size = at->end - at->start;
		uint8_t *memory = alloc_zeroed(2, size), *file = memory + size;
		int fd = open(at->path, O_RDONLY);

		EXPECT(pread(fd, file, size, (off_t)at->file_offset) > 0);
		EXPECT(procfs_read(&procfs, at->start, memory, size) == size);
		is_intact &= !memcmp(memory, file, size);
		close(fd);
		free(memory);
	}
	mappings_free(mappings, count);
	procfs_close(&procfs);
	return is_intact;
}

void run_scan(struct run *run)
{
	struct notes warnings = { 0 };
	struct procfs procfs;

	EXPECT_OK(procfs_open(target, &procfs));
	modules_scan(&run->modules, &procfs, true, &warnings);
	procfs_close(&procfs);
	notes_free(&warnings);
}

void run_open(struct run *run)
{
	int fd = memfd_create("counts", MFD_CLOEXEC);

	EXPECT(handler_offsets[0] == HOOK_SHARED_OFFSET &&
	       handler_offsets[1] == offsetof(struct hook_site, site.function));
	EXPECT(fd >= 0 && !ftruncate(fd, HOOK_SHARED_BYTES));
	*run = (struct run){
		.modules.watch_fd = -1,
		.files = { handler_start, (size_t)(handler_end - handler_start), fd, -1 },
		.counts = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0),
	};
	run_scan(run);
}

void run_want_nothing(struct run *run)
{
	for (size_t i = 0; i < run->patches.count; i++) {
		free(run->patches.modules[i].windows);
		free(run->patches.modules[i].sites);
	}
	free(run->patches.modules);
	run->patches = (struct patches){ 0 };
}

void run_close(struct run *run)
{
	run_want_nothing(run);
	modules_free(&run->modules);
	munmap((void *)run->counts, 1);
	close(run->files.shared_fd);
}

static struct module *find(struct run *run, const char *name, const struct symbol **symbol)
{
	for (size_t i = 0; i < run->modules.count; i++) {
		struct module *module = run->modules.items[i];

		if (module->code && (*symbol = image_find(module->code->image, name, NULL)))
			return module;
	}
	give_up(__FILE__, __LINE__, name);
}

uint64_t run_address(struct run *run, const char *name)
{
	const struct symbol *symbol;
	const struct module *module = find(run, name, &symbol);

	return module->load_bias + symbol->vaddr;
}

static struct module_patches *patches_of(struct run *run, struct code *code)
{
	for (size_t i = 0; i < run->patches.count; i++) {
		if (run->patches.modules[i].code == code)
			return &run->patches.modules[i];
	}
	struct module_patches *module = ARRAY_APPEND(run->patches.modules, run->patches.count);

	module->code = code;
	return module;
}

/* The hooks of one function count under `counter`, and all others as COUNTS_OTHER. */
static void make_sites(struct module_patches *module, const struct symbol *symbol, uint32_t counter)
{
	struct hook_site *old = module->sites;
	size_t old_count = module->site_count;

	module->window_count = windows_merge(module->windows, module->window_count);
	module->sites = NULL;
	module->site_count = 0;
	for (size_t i = 0; i < module->window_count * MAX_WINDOW_BYTES; i++) {
		const struct window *window = &module->windows[i / MAX_WINDOW_BYTES];
		uint64_t vaddr = window->start + i % MAX_WINDOW_BYTES;

		if (!(window->hooks >> i % MAX_WINDOW_BYTES & 1))
			continue;
		struct hook_site *site = ARRAY_APPEND(module->sites, module->site_count);

		site->address = vaddr;
		site->site.function = vaddr - symbol->vaddr < symbol->size ? counter : COUNTS_OTHER;
		for (size_t j = 0; j < old_count; j++) {
			if (old[j].address == vaddr)
				site->site.function = old[j].site.function;
		}
	}
	free(old);
}

enum reach {
	ENTRY,
	ENTRY_AND_RETURNS,
	EVERYWHERE
};

static void add_windows(struct module_patches *module, const struct symbol *symbol,
			enum reach reach)
{
	struct window window;
	struct insn insn;

	for (uint64_t at = symbol->vaddr;
	     at < symbol->vaddr + symbol->size && code_decode(module->code, NULL, at, &insn);
	     at += insn.length) {
		bool is_wanted = at == symbol->vaddr || reach == EVERYWHERE ||
				 (reach == ENTRY_AND_RETURNS && insn.flow == FLOW_RETURN);

		if (is_wanted && !window_find(module->code, NULL, at, &window) &&
		    (!window.hop || reach != EVERYWHERE || at == symbol->vaddr))
			*ARRAY_APPEND(module->windows, module->window_count) = window;
	}
}

void run_want(struct run *run, const char *name, uint32_t counter, bool all)
{
	const struct symbol *symbol;
	struct module_patches *module = patches_of(run, find(run, name, &symbol)->code);

	add_windows(module, symbol, all ? EVERYWHERE : ENTRY);
	make_sites(module, symbol, counter);
}

void run_want_library(struct run *run, size_t functions)
{
	const struct symbol *symbol;
	struct module_patches *module = patches_of(run, find(run, "getaddrinfo", &symbol)->code);
	size_t count;
	const struct symbol *symbols = image_symbols(module->code->image, &count);

	for (size_t i = 0; i < functions; i++)
		add_windows(module, &symbols[i * count / functions], ENTRY_AND_RETURNS);
	make_sites(module, symbol, COUNTS_OTHER);
}

void run_want_bytes(struct run *run, const char *name, unsigned start, unsigned end)
{
	const struct symbol *symbol;
	struct module_patches *module = patches_of(run, find(run, name, &symbol)->code);

	*ARRAY_APPEND(module->windows, module->window_count) =
		(struct window){ symbol->vaddr + start, symbol->vaddr + end, .hooks = 1 };
	make_sites(module, symbol, COUNTS_OTHER);
}

void run_want_usual(struct run *run)
{
	static const char *const names[] = { "mix_leaf", "mix_tail", "mix_recursive", "mix_real",
					     "mix_steps" };

	run_want(run, "tick", COUNTS_TICK, false);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		run_want(run, names[i], COUNTS_OTHER, true);
}

/* It leaves a mark in each private part, which the next fresh start must not find. */
static int prepare(void *context, struct tracee *tracee, uint64_t hook_address, bool is_fresh)
{
	struct run *run = context;
	uint64_t mark = 1;

	run->fresh_starts += is_fresh;
	kill(target, run->signal_in_stop);
	int error = tracee_read(tracee, hook_address + HOOK_PRIVATE_OFFSET, &mark, sizeof(mark));

	EXPECT(error || is_fresh == !mark);
	mark = 1;
	error = error
			?: tracee_write(tracee, hook_address + HOOK_SETTINGS_OFFSET, &mark,
					sizeof(mark));
	return error
		       ?: tracee_write(tracee, hook_address + HOOK_PRIVATE_OFFSET, &mark,
				       sizeof(mark));
}

static void refuse(void *context, const struct code *code, const struct window *window,
		   const char *why)
{
	EXPECT(code && window && *why);
	((struct run *)context)->refusals++;
}

int run_install_in(struct run *run, struct tracee *tracee)
{
	struct install_request request = {
		&run->modules,
		&run->patches,
		&run->files,
		run,
		prepare,
		refuse,
		run->guardian ? guardian_needs_leave(run->guardian) : 0,
		NULL,
	};

	if (run->guardian)
		guardian_add(run->guardian, target);
	return install(tracee, &request, &run->result);
}

int run_install(struct run *run)
{
	struct tracee *tracee;
	int error = tracee_open(target, &tracee) ?: run_install_in(run, tracee);

	tracee_close(tracee);
	return error;
}

int run_uninstall(struct run *run)
{
	return uninstall(target, run->files.shared_fd);
}

void expect_counting(struct run *run)
{
	uint64_t before = run->counts[COUNTS_TICK];

	EXPECT_ANSWER("ok", "call 100");
	EXPECT(run->counts[COUNTS_TICK] == before + 100);
}

void attach_and_detach(void)
{
	struct run run;

	run_open(&run);
	run_want_usual(&run);
	EXPECT_OK(run_install(&run));
	EXPECT(run.result.written && !run.refusals && run.fresh_starts == 1);
	EXPECT_OK(run_uninstall(&run));
	run_close(&run);
}

void count_once(void)
{
	struct run run;

	run_open(&run);
	run_want_usual(&run);
	EXPECT_OK(run_install(&run));
	expect_counting(&run);
	EXPECT_OK(run_uninstall(&run));
	run_close(&run);
}
