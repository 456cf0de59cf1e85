/*
 * usage: capable 'CAP_NAME...' PROGRAM ARGUMENT...
 *
 * Runs it as systemd does with User= and AmbientCapabilities=. Busybox's setpriv cannot.
 */
#include <linux/capability.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define USER 64002
#define NAMED(capability) [capability] = #capability

static const char *const names[] = { NAMED(CAP_SYS_PTRACE), NAMED(CAP_SYS_ADMIN),
				     NAMED(CAP_PERFMON), NAMED(CAP_BPF) };
#define NAME_COUNT (sizeof(names) / sizeof(*names))

static int become_user(const char *wanted)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2] = { 0 };
	uint64_t kept = 0;

	for (size_t i = 0; i < NAME_COUNT; i++)
		kept |= (uint64_t)(names[i] && strstr(wanted, names[i])) << i;
	for (int i = 0; i < 2; i++)
		sets[i].permitted = sets[i].inheritable = (uint32_t)(kept >> 32 * i);
	if (prctl(PR_SET_KEEPCAPS, 1L) || setgid(USER) || setuid(USER) ||
	    syscall(SYS_capset, &header, sets))
		return -1;
	for (size_t i = 0; i < NAME_COUNT; i++) {
		if (kept >> i & 1 && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, i, 0L, 0L))
			return -1;
	}
	return prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
}

int main(int argc, char **argv)
{
	if (argc > 2 && become_user(argv[1]) == 0)
		execvp(argv[2], argv + 2);
	perror("capable");
	return 127;
}
