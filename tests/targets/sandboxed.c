/*
 * Calls greet() with strings around a seccomp filter of its own. Its arguments, in order:
 *
 *     say=TEXT    calls greet(TEXT)
 *     flood=N     calls it N times with "flood"
 *     prctl=CALL  from now on, that system call kills it: `readv` for process_vm_readv, or `reboot`
 *     tsync=CALL  likewise, for all threads, as libseccomp does it
 *     raw=CALL    likewise, with no help from the C library; only if it is built with RAW
 *     threads     starts two that call greet("busy") until the end
 *     wait        prints "ok", and waits for a line
 *     exec        runs the rest as a command
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "work.h"

static volatile size_t sink;

OPAQUE void greet(const char *text)
{
	sink += strlen(text);
}

static void *greet_for_ever(void *unused)
{
	for (;;)
		greet("busy");
	return unused;
}

static long set_filter_raw(const struct sock_fprog *program)
{
#if !defined(RAW)
	return program != NULL;
#elif defined(__x86_64__)
	long result = SYS_seccomp;

	__asm__ volatile("syscall"
			 : "+a"(result)
			 : "D"(SECCOMP_SET_MODE_FILTER), "S"(0), "d"(program)
			 : "rcx", "r11", "memory");
	return result;
#else
	register long number __asm__("x8") = SYS_seccomp, flags __asm__("x1") = 0;
	register long result __asm__("x0") = SECCOMP_SET_MODE_FILTER;
	register const void *filter __asm__("x2") = program;

	__asm__ volatile("svc 0" : "+r"(result) : "r"(number), "r"(flags), "r"(filter) : "memory");
	return result;
#endif
}

static long forbid(const char *how)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K,
			 strstr(how, "readv") ? SYS_process_vm_readv : SYS_reboot, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(filter) / sizeof(*filter), filter };

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	if (how[0] == 'p')
		return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
	if (how[0] == 'r')
		return set_filter_raw(&program);
	/* These two fail, and show what the kernel has. */
	syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL);
	syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, NULL);
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program);
}

int main(int count, char **words)
{
	pthread_t thread;

	for (char **word = words + 1; word < words + count; word++) {
		if (strncmp(*word, "say=", 4) == 0) {
			/* On the stack, it could be read without a system call. */
			char *text = strdup(*word + 4);

			greet(text);
			free(text);
		} else if (strncmp(*word, "flood=", 6) == 0) {
			for (long left = strtol(*word + 6, NULL, 10); left; left--)
				greet("flood");
		} else if (strcmp(*word, "threads") == 0) {
			for (int i = 0; i < 2; i++)
				pthread_create(&thread, NULL, greet_for_ever, NULL);
			usleep(20000);
		} else if (strcmp(*word, "wait") == 0) {
			puts("ok");
			fflush(stdout);
			while (getchar() > '\n')
				;
		} else if (strcmp(*word, "exec") == 0) {
			return execvp(word[1], word + 1);
		} else if (forbid(*word)) {
			return 1;
		}
	}
	return 0;
}
