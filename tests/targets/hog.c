/* hog PROGRAM...: holds every counter of CPU 0 that can count instructions, and runs the program.
 */
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MORE_THAN_ANY_CPU_HAS 40

int main(int argc, char **argv)
{
	struct perf_event_attr attribute = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(attribute),
		.config = PERF_COUNT_HW_INSTRUCTIONS,
		.pinned = 1,
	};

	for (int i = 0; i < MORE_THAN_ANY_CPU_HAS; i++)
		syscall(SYS_perf_event_open, &attribute, -1, 0, -1, 0);
	return argc > 1 ? execvp(argv[1], argv + 1) : 1;
}
