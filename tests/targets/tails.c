/* Tail calls in a program that can have no uretprobes. A measured call takes 100 page faults. */
#include <setjmp.h>
#include <signal.h>
#include <string.h>

#include "work.h"

#define FOUR(x) x x x x
#define OTHERS 2000000

static jmp_buf escape;

/* Everyone calls it, but only an odd argument makes it work. */
OPAQUE long release(long x)
{
	if (x & 1)
		touch_pages(100);
	if (x < 0)
		longjmp(escape, 1);
	return kept(x) & ~1;
}

OPAQUE long recycle(long x)
{
	if (x & 1)
		touch_pages(100);
	return kept(x) & ~1;
}

OPAQUE long commit(long x)
{
	return release(kept(x) | 1);
}

OPAQUE long close_down(long x)
{
	return recycle(kept(x) | 1);
}

OPAQUE long serve(long x)
{
	return kept(x) ? 1 : close_down(x);
}

OPAQUE long relay(long x)
{
	return release(kept(x));
}

OPAQUE long nothing(long x)
{
	return kept(x);
}

static long (*volatile method)(long) = release;

OPAQUE long update(long x)
{
	return method(kept(x));
}

OPAQUE void *clear(void *pages, size_t size)
{
	return memset(pages, 1, size);
}

static void call_directly(void)
{
	for (int i = 0; i < 10; i++)
		kept(update(1));
}

static void call_by_pointer(void)
{
	long (*volatile calls[])(long) = { update, nothing };

	for (int i = 0; i < 400; i++) {
		kept(calls[i % 2](1));
		usleep(1000);
	}
}

static void share_callee(void)
{
	for (long i = 0; i < 10; i++) {
		kept(commit(1));
		for (long j = 0; j < OTHERS / 10; j++)
			release(0);
		usleep(20000);
	}
}

static void share_callee_widely(void)
{
	kept(serve(0) + serve(1));
	for (int i = 0; i < 10; i++) {
		FOUR(FOUR(FOUR(kept(recycle(0));)))
	}
}

/* The one call instruction also calls the other function, all the time. */
static void share_return_site(void)
{
	long (*volatile calls[])(long) = { update, nothing };

	for (long i = 0; i < OTHERS; i++) {
		if (!(i % (OTHERS / 20)))
			usleep(10000);
		kept(calls[i % (OTHERS / 20) != 0](1));
	}
}

static void jump_to_library(void)
{
	long size = 100L * getpagesize();

	for (int i = 0; i < 10; i++) {
		char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				   -1, 0);

		madvise(pages, size, MADV_NOHUGEPAGE);
		kept((long)clear(pages, size));
		munmap(pages, size);
	}
}

static void unwind(void)
{
	for (volatile int i = 0; i < 10; i++) {
		if (!setjmp(escape))
			update(i % 2 ? -1 : 1);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} shapes[] = {
		{ "direct", call_directly },
		{ "pointer", call_by_pointer },
		{ "shared", share_callee },
		{ "popular", share_callee_widely },
		{ "shared-site", share_return_site },
		{ "library", jump_to_library },
		{ "unwind", unwind },
	};
	stack_t signal_stack;

	sigaltstack(NULL, &signal_stack);
	if (argc > 2)
		method = relay;
	for (size_t i = 0; argc > 1 && i < sizeof(shapes) / sizeof(*shapes); i++) {
		if (strcmp(argv[1], shapes[i].name) == 0) {
			shapes[i].run();
			return 0;
		}
	}
	return 2;
}
