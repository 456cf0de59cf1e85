// A plugin for host.c. With -DFORKS, it throws in a child.
#include <sys/wait.h>
#include <unistd.h>

extern "C" int dispatch(int (*callback)(int), int value);

static int catch_one()
{
	try {
		return dispatch([](int value) -> int { throw value; }, 42);
	} catch (int value) {
		return value;
	}
}

extern "C" int throw_once()
{
#ifdef FORKS
	int status = 0;

	if (fork() == 0)
		_exit(catch_one());
	return wait(&status) > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
#else
	return catch_one();
#endif
}

__attribute__((constructor)) static void throw_at_once()
{
	throw_once();
}
