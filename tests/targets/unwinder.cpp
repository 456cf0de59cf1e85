/* Each call of work() uses 2 ms of CPU time and never returns. Its thread then uses 10 ms more. */
#include <csetjmp>
#include <pthread.h>
#include <string>

#include "case.h"

static std::string how;
static std::jmp_buf escape;

static void spin(long cpu_us)
{
	auto now_us = [] {
		timespec now{};
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
		return now.tv_sec * 1000000 + now.tv_nsec / 1000;
	};
	for (long end = now_us() + cpu_us; now_us() < end;)
		;
}

extern "C" OPAQUE void work()
{
	spin(2000);
	if (how == "throw")
		throw 1;
	if (how == "longjmp")
		std::longjmp(escape, 1); // NOLINT(cert-err52-cpp)
	if (how == "exit")
		_Exit(0);
	if (how == "thread")
		pthread_exit(nullptr);
}

static void *run(void * /* unused */)
{
	try {
		if (!setjmp(escape)) // NOLINT(cert-err52-cpp)
			work();
	} catch (int cpu_us) {
		spin(cpu_us);
	}
	spin(10000);
	return nullptr;
}

int main(int argc, char **argv)
{
	how = argc > 1 ? argv[1] : "";
	for (int i = 0; i < 5; i++) {
		pthread_t thread{};

		if (how != "thread")
			run(nullptr);
		else if (pthread_create(&thread, nullptr, run, nullptr) ||
			 pthread_join(thread, nullptr))
			return 1;
	}
	/* Unmeasured code jumps too, and far more often. */
	for (int i = 0; argc > 2 && i < 200000; i++) {
		if (!setjmp(escape))             // NOLINT(cert-err52-cpp)
			std::longjmp(escape, 1); // NOLINT(cert-err52-cpp)
	}
	return 0;
}
