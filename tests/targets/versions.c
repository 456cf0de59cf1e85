/* Two versions of one program, for comparisons. With NEWER, each function is what its name says. */
#include "work.h"

#define CALLS 5

#ifdef NEWER
#define EITHER(older, newer) (newer)
#define fn_only fn_added
#else
#define EITHER(older, newer) (older)
#define fn_only fn_removed
#endif

OPAQUE void fn_costlier(void)
{
	touch_pages(EITHER(100, 120));
}

OPAQUE void fn_cheaper(void)
{
	touch_pages(EITHER(100, 50));
}

OPAQUE void fn_called_more(void)
{
	touch_pages(10);
}

OPAQUE void fn_slower(void)
{
	spin_ns(EITHER(200000, 10000000));
}

OPAQUE void fn_only(void)
{
	touch_pages(1);
}

/* The newer is called with a constant alone, so that gcc leaves only a clone. */
static __attribute__((noinline)) void fn_cloned(long pages)
{
	touch_pages(pages);
}

int main(void)
{
	volatile long unknown = 20;

	/* So that no measured call takes the faults of the C library's code. */
	touch_pages(unknown);
	spin_ns(1);
	for (int i = 0; i < CALLS; i++) {
		fn_costlier();
		fn_cheaper();
		for (int j = 0; j < EITHER(1, 3); j++)
			fn_called_more();
		fn_cloned(EITHER(unknown, 20));
		fn_only();
	}
	fn_slower();
	return 0;
}
