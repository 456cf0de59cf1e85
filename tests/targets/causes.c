/*
 * causes CAUSE...: calls request() once for each cause, which makes it slow, with quick calls in
 * between. Each cause is a function of the same name with `by_` before it.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "work.h"

#define MS 1000000L
#define WAIT_US 60000
#define HIGH_FD 200
#define RIVALS 12
#define SIDE_STACK_BYTES (1 << 16)

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_t helpers[RIVALS];
static int helper_count, ends[2];
static atomic_int is_ready, has_begun, has_ended;
static char *page;
static ucontext_t outside, inside;

OPAQUE long stage(long sleep_us)
{
	return kept(sleep_us ? usleep(sleep_us) : 0);
}

OPAQUE long request(long (*cause)(void))
{
	has_begun = cause != NULL;
	return kept(cause ? cause() : 0);
}

static void start_helper(void *(*start)(void *))
{
	pthread_create(&helpers[helper_count++], NULL, start, NULL);
}

static void let_it_wait(void)
{
	is_ready = 1;
	while (!has_begun)
		usleep(500);
	usleep(WAIT_US);
}

static void *hold_mutex(void *unused)
{
	pthread_mutex_lock(&mutex);
	let_it_wait();
	pthread_mutex_unlock(&mutex);
	return unused;
}

static void *write_late(void *unused)
{
	let_it_wait();
	return write(ends[1], "x", 1) == 1 ? unused : NULL;
}

static void *supply_page(void *unused)
{
	let_it_wait();
	ioctl(ends[0], UFFDIO_ZEROPAGE,
	      &(struct uffdio_zeropage){ .range = { (long)page, getpagesize() } });
	return unused;
}

static void *rival(void *unused)
{
	for (is_ready = 1; !has_ended;)
		;
	return unused;
}

static void prepare_mutex(void)
{
	start_helper(hold_mutex);
}

static void prepare_pipe(void)
{
	if (pipe(ends))
		abort();
	start_helper(write_late);
}

static void prepare_socket(void)
{
	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	dup2(ends[0], HIGH_FD);
	start_helper(write_late);
}

static void prepare_crowd(void)
{
	move_to_cpu(0);
	while (helper_count < RIVALS)
		start_helper(rival);
}

/* A quota is for the whole process, so no other work may come after this. */
static void prepare_quota(void)
{
	int fd = open(getenv("QUOTA_PROCS") ?: "", O_WRONLY);

	is_ready = write(fd, "0", 1) == 1;
	if (!is_ready)
		abort();
}

static void prepare_fault(void)
{
	page = mmap(NULL, getpagesize(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ends[0] = syscall(SYS_userfaultfd, O_CLOEXEC);
	if (ioctl(ends[0], UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }) ||
	    ioctl(ends[0], UFFDIO_REGISTER,
		  &(struct uffdio_register){ .range = { (long)page, getpagesize() },
					     .mode = UFFDIO_REGISTER_MODE_MISSING }))
		abort();
	start_helper(supply_page);
}

OPAQUE long by_mutex(void)
{
	pthread_mutex_lock(&mutex);
	return kept(pthread_mutex_unlock(&mutex));
}

OPAQUE long by_sleep(void)
{
	return kept(usleep(WAIT_US));
}

OPAQUE long by_pipe(void)
{
	return kept(read(ends[0], &(char){ 0 }, 1));
}

OPAQUE long by_socket(void)
{
	return kept(read(ends[0], &(char){ 1 }, 1) + 1);
}

OPAQUE long by_poll(void)
{
	return kept(poll((struct pollfd[]){ { .fd = -1 }, { ends[0], POLLIN, 0 } }, 2, -1));
}

OPAQUE long by_select(void)
{
	fd_set set;

	FD_ZERO(&set);
	FD_SET(HIGH_FD, &set);
	return kept(select(HIGH_FD + 1, &set, NULL, NULL, NULL));
}

OPAQUE long by_epoll(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = epoll_create1(0), idle[2];

	for (int i = 0; i < 3 && !pipe(idle); i++)
		epoll_ctl(epoll, EPOLL_CTL_ADD, idle[0], &event);
	epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &event);
	return kept(epoll_wait(epoll, &event, 1, -1));
}

OPAQUE long by_latch(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = epoll_create1(0);

	epoll_ctl(epoll, EPOLL_CTL_ADD, eventfd(0, 0), &event);
	/* The limit runs from before the wait, and an emulator can take 15 ms to begin that. */
	return kept(epoll_wait(epoll, &event, 1, 10 * WAIT_US / 1000));
}

OPAQUE long by_busy(void)
{
	spin_ns(100 * MS);
	return kept(0);
}

OPAQUE long by_crowd(void)
{
	spin_ns(20 * MS);
	return kept(0);
}

OPAQUE long by_quota(void)
{
	spin_ns(35 * MS);
	return kept(1);
}

OPAQUE long by_fault(void)
{
	return kept(*(volatile char *)page);
}

OPAQUE long by_disk(void)
{
	int fd = open("written", O_WRONLY | O_CREAT, 0600);

	for (int i = 0; i < 100; i++) {
		if (write(fd, "x", 1) != 1 || fsync(fd))
			abort();
	}
	return kept(close(fd));
}

OPAQUE long by_child(void)
{
	if (!fork())
		_exit(usleep(WAIT_US));
	return kept(wait(NULL));
}

OPAQUE long by_stages(void)
{
	for (int i = 0; i < 50; i++)
		stage(i % 10 ? 0 : WAIT_US / 5);
	return kept(0);
}

/* Each of its waits is over in some microseconds. */
OPAQUE long by_echo(void)
{
	int there[2], back[2];
	char byte = 0;

	if (pipe(there) || pipe(back))
		abort();
	move_to_cpu(0);
	if (!fork()) {
		close(there[1]);
		while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
			;
		_exit(0);
	}
	for (int i = 0; i < 2000; i++) {
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			abort();
	}
	return kept(close(there[1]));
}

OPAQUE void handler(int number)
{
	kept(stage(WAIT_US) + number);
}

OPAQUE long by_signal(void)
{
	sigaltstack(&(stack_t){ malloc(SIDE_STACK_BYTES), 0, SIDE_STACK_BYTES }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	return kept(raise(SIGUSR1));
}

/* Most of the array is never in memory. */
OPAQUE long by_array(void)
{
	volatile char array[40000];

	madvise((char *)((long)array & -getpagesize()) + 2 * getpagesize(), 16384, MADV_DONTNEED);
	return kept(by_sleep());
}

OPAQUE long descend(long depth)
{
	volatile char array[1000];

	array[0] = 0;
	return kept(depth ? descend(depth - 1) : by_sleep()) + array[0];
}

OPAQUE long by_depth(void)
{
	return kept(descend(100));
}

#ifndef STATIC
OPAQUE long by_library(void)
{
	void *library = dlopen(getenv("LIBRARY"), RTLD_NOW);
	long (*call_back)(long (*)(void)) = dlsym(library, "call_back");

	call_back(by_sleep);
	return kept(dlclose(library));
}
#endif

OPAQUE long by_yield(void)
{
	return kept(swapcontext(&inside, &outside));
}

OPAQUE void coroutine(void)
{
	kept(request(by_yield));
}

static void run_coroutine(void)
{
	getcontext(&inside);
	inside.uc_stack = (stack_t){ malloc(SIDE_STACK_BYTES), 0, SIDE_STACK_BYTES };
	inside.uc_link = &outside;
	makecontext(&inside, coroutine, 0);
	swapcontext(&outside, &inside);
	usleep(WAIT_US);
	swapcontext(&outside, &inside);
}

static const struct cause {
	const char *name;
	long (*run)(void);
	void (*prepare)(void);
} causes[] = {
	{ "mutex", by_mutex, prepare_mutex },
	{ "sleep", by_sleep, NULL },
	{ "pipe", by_pipe, prepare_pipe },
	{ "socket", by_socket, prepare_socket },
	{ "poll", by_poll, prepare_pipe },
	{ "select", by_select, prepare_socket },
	{ "epoll", by_epoll, prepare_socket },
	{ "latch", by_latch, NULL },
	{ "busy", by_busy, NULL },
	{ "crowd", by_crowd, prepare_crowd },
	{ "quota", by_quota, prepare_quota },
	{ "fault", by_fault, prepare_fault },
	{ "disk", by_disk, NULL },
	{ "child", by_child, NULL },
	{ "stages", by_stages, NULL },
	{ "echo", by_echo, NULL },
	{ "signal", by_signal, NULL },
	{ "array", by_array, NULL },
	{ "depth", by_depth, NULL },
#ifndef STATIC
	{ "library", by_library, NULL },
#endif
};

OPAQUE long serve(const struct cause *cause)
{
	is_ready = has_begun = has_ended = 0;
	if (cause->prepare)
		cause->prepare();
	while (cause->prepare && !is_ready)
		usleep(500);
	request(cause->run);
	for (has_ended = 1; helper_count;)
		pthread_join(helpers[--helper_count], NULL);
	return kept(0);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		for (size_t at = 0; at < sizeof causes / sizeof *causes; at++) {
			if (!strcmp(argv[i], causes[at].name))
				serve(&causes[at]);
		}
		if (!strcmp(argv[i], "coroutine"))
			run_coroutine();
		/* The rest is for a child, which ends as soon as it has done that. */
		if (!strcmp(argv[i], "fork") && fork())
			return wait(NULL) < 0;
		for (int quick = 0; quick < (strcmp(argv[i], "flood") ? 20 : 20000); quick++)
			request(NULL);
	}
	return 0;
}
