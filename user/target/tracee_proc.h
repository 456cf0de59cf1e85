/* What /proc tells of a process that is to be traced: its threads, its memory, and all its
 * mappings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "target/tracee_error.h"

struct thread;
struct tracee;

/* Binds the tracee to the memory that the process has now, which an exec replaces. */
int tracee_refresh(struct tracee *tracee);
/* Returns how many bytes it could read. */
size_t tracee_read_some(const struct tracee *tracee, uint64_t address, void *bytes, size_t size);

/* The entries of a folder of /proc that are numbers. The caller frees them. */
int *proc_list(size_t *count, const char *path_format, ...) __attribute__((format(printf, 2, 3)));
/* How many namespaces pmbpf's lies below that of /proc. */
int proc_namespace_depth(void);
/* From an id under /proc to pmbpf's for the same thread; 0 if there is none. */
int proc_own_id(int id, int namespace_depth);
/* The id that it has in its own namespace. */
int proc_innermost_id(int id);
/* pmbpf's id under /proc. */
int proc_self(void);
bool proc_has_capability(int capability); /* pmbpf */
bool proc_has_ended(int id);
/* The letter of proc(5); 'X' if the thread is gone. */
char proc_state(int id);
/* In clock ticks since the boot; 0 if it is gone. */
uint64_t proc_start_time(int id);
/* Fills in the thread's `call`, `sleep_pc` and `sleep_sp`. False if it is not asleep. */
bool proc_read_sleep(struct thread *thread);

/* Whether a child that has not called exec runs in the memory of that thread, as after a vfork. */
bool proc_shares_memory(int child_id, int id);
/* Whether the process runs in its parent's memory. */
bool tracee_is_guest(const struct tracee *tracee);

struct area {
	uint64_t start, end, file_offset;
	uint64_t device, inode;
	bool is_readable, is_writable, is_executable, is_shared;
	bool is_stack, is_vdso; /* the first thread's stack */
};

struct address_space {
	struct area *areas; /* rising */
	size_t count;
	uint64_t heap_start, stack_limit_bytes;
	bool has_locked_memory;
};

int address_space_read(struct tracee *tracee, struct address_space *space);
/* Only the areas, of any process under /proc. */
int address_space_read_areas(int id, struct address_space *space);
void address_space_free(struct address_space *space);
/* NULL if it has none. */
const struct area *address_space_stack(const struct address_space *space);

struct room_request {
	uint64_t size, near;
	uint64_t lowest, highest; /* of all its bytes */
	bool heap_is_unused;
};

/*
 * The nearest free place into which neither the heap nor the stack would grow, which then counts as
 * taken. 0 if there is none.
 */
uint64_t address_space_claim(struct address_space *space, const struct room_request *request);

/* Of any supported kernel. */
#define SMALLEST_PAGE_BYTES 4096UL
#define LARGEST_PAGE_BYTES (64UL << 10)
