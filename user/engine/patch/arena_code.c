/* The hook's code, which is built from hook/, and what it needs of the machine. */
#include "engine/patch/arena.h"
#include "engine/patch/arena_state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "core/system.h"

#define FSGSBASE_IS_ENABLED (1 << 1)
#define CLOCK_SOURCES "/sys/devices/system/clocksource/clocksource0/available_clocksource"

__asm__(".pushsection .rodata\n"
	".balign 16\n"
	"hook_start: .incbin \"hook.bin\"\n"
	"hook_end:\n"
	".popsection");
extern const uint8_t hook_start[] __attribute__((visibility("hidden")));
extern const uint8_t hook_end[] __attribute__((visibility("hidden")));

const char *arena_check(void)
{
#ifdef __x86_64__
	if (!(getauxval(AT_HWCAP2) & FSGSBASE_IS_ENABLED))
		return "this CPU or kernel does not let a thread read its thread pointer "
		       "(fsgsbase)";
	char *sources = system_line("", CLOCK_SOURCES);
	bool is_fit = !sources || strstr(sources, "tsc");

	free(sources);
	if (!is_fit)
		return "the kernel has found the time-stamp counter unfit to tell the time with";
#endif
	return NULL;
}

void hook_code(struct hook_files *files)
{
	files->code = hook_start;
	files->code_size = (uintptr_t)hook_end - (uintptr_t)hook_start;
}

uint32_t hook_handler_offset(enum hook_handler handler)
{
	return ((const struct hook_start *)hook_start)->handlers[handler];
}

uint64_t arena_handler(const struct hook_site *site)
{
	uint32_t roles = site->site.roles & ~(ROLE_DISPENSABLE | ROLE_BEFORE_RESULT);

	if (site->hook_roles & HOOK_IN_GO)
		return hook_handler_offset(HANDLER_IN_GO);
	if (site->hook_roles || site->site.frame_bytes)
		return hook_handler_offset(HANDLER_ANY);
	if (roles == ROLE_ENTRY)
		return hook_handler_offset(HANDLER_ENTRY);
	return hook_handler_offset(
		(roles & ~ROLE_SHARED) == ROLE_RETURN || roles == ROLE_RETURN_SITE ? HANDLER_EXIT
										   : HANDLER_ANY);
}

static bool map_file(uint8_t *at, size_t bytes, int fd)
{
	return fd < 0 ||
	       mmap(at, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED;
}

uint8_t *hook_map(const struct hook_files *files, const struct hook_settings *settings)
{
	uint8_t *hook = mmap(NULL, HOOK_BYTES, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (hook == MAP_FAILED)
		return NULL;
	madvise(hook, HOOK_BYTES, MADV_NOHUGEPAGE);
	memcpy(hook, files->code, files->code_size);
	__builtin___clear_cache((char *)hook, (char *)hook + files->code_size);
	memcpy(hook + HOOK_SETTINGS_OFFSET, settings, sizeof(*settings));
	((struct hook_origin *)(hook + HOOK_WIPED_OFFSET))->is_prepared = true;
	if (!mprotect(hook, HOOK_CODE_BYTES, PROT_READ | PROT_EXEC) &&
	    !madvise(hook + HOOK_WIPED_OFFSET, HOOK_WIPED_BYTES, MADV_WIPEONFORK) &&
	    map_file(hook + HOOK_SHARED_OFFSET, HOOK_SHARED_BYTES, files->shared_fd) &&
	    map_file(hook + HOOK_CLOCKS_OFFSET, HOOK_CLOCKS_BYTES, files->clocks_fd))
		return hook;
	int error = errno;

	munmap(hook, HOOK_BYTES);
	errno = error;
	return NULL;
}
