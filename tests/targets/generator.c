/*
 * A stand-in for a runtime that generates code. Its arguments are commands:
 *
 *   name SLOT NAME   appends a line for that slot's code to its perf map
 *   run SLOT MS      spends CPU time in burn(), called through that slot's code
 *   sh COMMAND       runs it, with the map's path in $MAP and slot 0's address in $CODE
 *   fork             goes on in a child, for which the parent waits
 *   title TEXT       overwrites its command line, as servers do
 *
 * With SHARED in its environment, it keeps the code in a memfd. The last slot is like Python's.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "work.h"

#define MAX_WORDS 1000
#define SLOTS 4
#define SLOT_BYTES 64

#ifdef __x86_64__
/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
static const unsigned char with_frame[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
/* sub $8, %rsp; call *%rdi; add $8, %rsp; ret */
static const unsigned char like_python[] = { 0x48, 0x83, 0xec, 0x08, 0xff, 0xd7,
					     0x48, 0x83, 0xc4, 0x08, 0xc3 };
#else
/* stp x29, x30, [sp, #-16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #16; ret */
static const unsigned with_frame[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0 };
#define like_python with_frame
#endif

static char *code;
static long burn_ns;

static void generate(void)
{
	const size_t size = getpagesize();
	int fd = getenv("SHARED") ? memfd_create("code", 0) : -1;

	if (fd >= 0 && ftruncate(fd, size))
		abort();
	code = mmap(NULL, size, PROT_READ | PROT_WRITE,
		    fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
	for (int slot = 0; slot < SLOTS - 1; slot++)
		memcpy(code + slot * SLOT_BYTES, with_frame, sizeof(with_frame));
	memcpy(code + (SLOTS - 1) * SLOT_BYTES, like_python, sizeof(like_python));
	if (mprotect(code, size, PROT_READ | PROT_EXEC))
		abort();
	__builtin___clear_cache(code, code + size);
}

static const char *map_path(void)
{
	static char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	return path;
}

OPAQUE_STATIC void burn(void)
{
	spin_ns(burn_ns);
}

OPAQUE_STATIC void run(int slot, long ms)
{
	burn_ns = ms * 1000000;
	((void (*)(void (*)(void)))(code + slot * SLOT_BYTES))(burn);
	__asm__ volatile("");
}

static void name(int slot, const char *text)
{
	int fd = open(map_path(), O_WRONLY | O_CREAT | O_APPEND, 0644);

	dprintf(fd, "%lx %x %s\n", (long)code + slot * SLOT_BYTES, SLOT_BYTES, text);
	close(fd);
}

static void shell(const char *command)
{
	char address[32];

	snprintf(address, sizeof(address), "%lx", (long)code);
	setenv("CODE", address, 1);
	setenv("MAP", map_path(), 1);
	if (system(command)) /* NOLINT(cert-env33-c): the tests write it */
		abort();
}

int main(int count, char **arguments)
{
	static char *words[MAX_WORDS + 2];
	size_t room = strchr(arguments[count - 1], '\0') - arguments[0];

	for (int i = 0; i < count && i < MAX_WORDS; i++)
		words[i] = strdup(arguments[i]);
	generate();
	for (char **at = words + 1; *at; at++) {
		if (strcmp(*at, "name") == 0 && at[1] && at[2]) {
			name(atoi(at[1]), at[2]);
			at += 2;
		} else if (strcmp(*at, "run") == 0 && at[1] && at[2]) {
			run(atoi(at[1]), atol(at[2]));
			at += 2;
		} else if (strcmp(*at, "sh") == 0 && at[1]) {
			shell(*++at);
		} else if (strcmp(*at, "title") == 0 && at[1]) {
			strncpy(arguments[0], *++at, room);
		} else if (strcmp(*at, "fork") != 0) {
			abort();
		} else if (fork()) {
			return wait(NULL) < 0;
		}
	}
	return 0;
}
