#include "engine/patch/install_memory.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "core/system.h"

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define READ_EXECUTE (PROT_READ | PROT_EXEC)

struct mapper {
	struct injection *injection;
	bool locks_memory;
	int error; /* the first, after which nothing more is done */
};

static struct mapper begin(struct tracee *tracee, const struct address_space *space,
			   const struct ledger_header *header)
{
	struct mapper mapper = { .locks_memory = space->has_locked_memory };
	struct workspace workspace = { 0 };

	if (header)
		workspace = (struct workspace){ header->address + LEDGER_STUB_OFFSET,
						header->address + LEDGER_BYTES };
	mapper.error =
		injection_begin(tracee, space, header ? &workspace : NULL, &mapper.injection);
	return mapper;
}

static int end(const struct mapper *mapper)
{
	int error = injection_end(mapper->injection);

	return mapper->error ?: error;
}

static void check(struct mapper *mapper, int64_t result)
{
	if (result >= 0 || mapper->error)
		return;
	mapper->error = result == -EEXIST   ? TRACEE_UNSETTLED
			: result == -EAGAIN ? TRACEE_NO_MEMORY
			: result == -EPERM  ? TRACEE_NO_NEW_CODE
					    : (int)result;
}

/*
 * After mlockall(MCL_FUTURE), a mapping that can be touched is filled at once. Code is never mapped
 * in two steps, which PR_SET_MDWE forbids, and it is filled with the shared zero page alone.
 */
static void map(struct mapper *mapper, uint64_t address, uint64_t size, uint64_t protection,
		uint64_t flags, int fd)
{
	bool defers = mapper->locks_memory && !(protection & PROT_EXEC);

	if (!mapper->error)
		check(mapper, INJECT(mapper->injection, SYS_mmap, address, size,
				     defers ? PROT_NONE : protection, flags, (uint64_t)fd));
	if (!mapper->error && mapper->locks_memory)
		check(mapper, INJECT(mapper->injection, SYS_munlock, address, size));
	if (!mapper->error && defers)
		check(mapper, INJECT(mapper->injection, SYS_mprotect, address, size, protection));
}

static void replace(struct mapper *mapper, uint64_t address, uint64_t size, uint64_t protection)
{
	map(mapper, address, size, protection, ANONYMOUS | MAP_FIXED, -1);
}

static int64_t advise(struct mapper *mapper, uint64_t address, uint64_t size, uint64_t advice)
{
	return mapper->error ? 0 : INJECT(mapper->injection, SYS_madvise, address, size, advice);
}

int memory_reserve(struct tracee *tracee, const struct address_space *space,
		   const struct ledger_header *header)
{
	struct mapper mapper = begin(tracee, space, NULL);
	uint64_t start = header->address - LEDGER_GUARD_BYTES;

	map(&mapper, start, RESERVATION_BYTES, PROT_NONE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1);
	bool is_mapped = !mapper.error;

	replace(&mapper, header->address + LEDGER_BYTES, WORKSPACE_DATA_BYTES, READ_WRITE);
	replace(&mapper, header->address + LEDGER_HOOK_OFFSET, HOOK_CODE_BYTES, READ_EXECUTE);
	replace(&mapper, header->address, LEDGER_BYTES, READ_EXECUTE);
	/* A huge page would be 2 MB for the header alone. */
	advise(&mapper, header->address, LEDGER_BYTES, MADV_NOHUGEPAGE);
	mapper.error = mapper.error ?: ledger_store(tracee, header);
	if (mapper.error && is_mapped)
		INJECT(mapper.injection, SYS_munmap, start, RESERVATION_BYTES);
	return end(&mapper);
}

bool memory_is_vacant(const struct ledger_header *header, const struct places *places)
{
	for (size_t i = 0; i < header->pool_count; i++) {
		if (places_within(places, header->pools[i].start, header->pools[i].size))
			return false;
	}
	return !places_within(places, header->address, LEDGER_HOOK_OFFSET + HOOK_CODE_BYTES);
}

/* What was mapped there is gone even if this fails, and the addresses are anyone's. */
static void clear(struct mapper *mapper, const struct ledger_header *header)
{
	uint64_t start = header->address + LEDGER_HOOK_OFFSET + HOOK_SETTINGS_OFFSET;
	uint64_t size = HOOK_BYTES - HOOK_SETTINGS_OFFSET;

	replace(mapper, start, size, READ_WRITE);
	advise(mapper, start, size, MADV_NOHUGEPAGE);
	advise(mapper, start, size, MADV_DONTDUMP);
}

static void renew(struct mapper *mapper, const struct ledger_header *header,
		  const struct memory_request *request)
{
	uint64_t hook = header->address + LEDGER_HOOK_OFFSET;
	int fds[] = { request->files->shared_fd, request->files->clocks_fd };
	bool has_clocks = fds[1] >= 0;

	mapper->error = mapper->error ?: injection_give(mapper->injection, fds, 1 + has_clocks);
	clear(mapper, header);
	if (!mapper->error)
		check(mapper, INJECT(mapper->injection, SYS_mprotect, hook + HOOK_SETTINGS_OFFSET,
				     HOOK_SETTINGS_BYTES, PROT_READ));
	check(mapper, advise(mapper, hook + HOOK_WIPED_OFFSET, HOOK_WIPED_BYTES, MADV_WIPEONFORK));
	map(mapper, hook + HOOK_SHARED_OFFSET, HOOK_SHARED_BYTES, READ_WRITE,
	    MAP_SHARED | MAP_FIXED, fds[0]);
	advise(mapper, hook + HOOK_SHARED_OFFSET, HOOK_SHARED_BYTES, MADV_DONTDUMP);
	if (has_clocks)
		map(mapper, hook + HOOK_CLOCKS_OFFSET, HOOK_CLOCKS_BYTES, READ_WRITE,
		    MAP_SHARED | MAP_FIXED, fds[1]);
	if (!mapper->error && request->guardian_pid)
		INJECT(mapper->injection, SYS_prctl, PR_SET_PTRACER,
		       (uint64_t)request->guardian_pid);
}

int memory_provide(struct tracee *tracee, const struct address_space *space,
		   struct ledger_header *header, const struct memory_request *request)
{
	struct mapper mapper = begin(tracee, space, header);

	if (request->files && !mapper.error) {
		ledger_header_reset(header);
		header->owner = *request->run;
		mapper.error = ledger_store(tracee, header);
	}
	while (!mapper.error && header->pool_count < request->pool_count) {
		struct pool pool = request->pools[header->pool_count];

		map(&mapper, pool.start, pool.size, READ_EXECUTE, ANONYMOUS | MAP_FIXED_NOREPLACE,
		    -1);
		if (mapper.error)
			break;
		header->pools[header->pool_count++] = (struct pool){ pool.start, pool.size, 0 };
		mapper.error = ledger_store(tracee, header);
	}
	if (!request->files || mapper.error)
		return end(&mapper);
	renew(&mapper, header, request);
	int error = end(&mapper);

	error = error
			?: tracee_write(tracee, header->address + LEDGER_HOOK_OFFSET,
					request->files->code, request->files->code_size);
	if (error)
		return error;
	header->stage = HOOK_IS_MAPPED;
	return ledger_store(tracee, header);
}

int memory_release(struct tracee *tracee, const struct address_space *space,
		   const struct ledger_header *header)
{
	struct mapper mapper = begin(tracee, space, header);

	clear(&mapper, header);
	return end(&mapper);
}
