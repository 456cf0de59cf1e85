/* Calls step() 1,000 times where any system call but write and exit is fatal. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

long step(long x);

static int confine(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof rules / sizeof *rules, rules };

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	       prctl(PR_SET_SECCOMP, MODE, MODE == SECCOMP_MODE_FILTER ? &filter : NULL, 0, 0);
}

int main(void)
{
	char line[32];
	long sum = 0;

	if (confine())
		return 1;
	for (long i = 0; i < 1000; i++)
		sum += step(i);
	int length = snprintf(line, sizeof line, "%ld\n", sum);
	return syscall(SYS_exit, write(STDOUT_FILENO, line, length) != length);
}
