/* Compiled as C and as C++ with every warning: the places where a macro may stand. */
#include <pmbpf/cycle_counter.h>
#include <pmbpf/measurement.h>

#if PMBPF_CPU_CYCLES != 0x1 || PMBPF_INSTRUCTIONS != 0x2 || PMBPF_CACHE_REFERENCES != 0x4 ||       \
	PMBPF_CACHE_MISSES != 0x8 || PMBPF_BRANCH_INSTRUCTIONS != 0x10 ||                          \
	PMBPF_BRANCH_MISSES != 0x20 || PMBPF_BUS_CYCLES != 0x40 || PMBPF_PAGE_FAULTS != 0x80 ||    \
	PMBPF_MAJOR_PAGE_FAULTS != 0x100 || PMBPF_CONTEXT_SWITCHES != 0x200 ||                     \
	PMBPF_CPU_MIGRATIONS != 0x400 || PMBPF_ALL != 0x7FF ||                                     \
	PMBPF_NUM_MEASURABLE_EVENTS != 11 || PMBPF_UNMEASURED != 0xFFFFFFFFFFFFFFFF
#error a promised value has changed
#endif

#define defined_elsewhere 1

int main(int argc, char **argv)
{
	CYCLE_COUNTER_TIC();
	int status = !argv;

	if (argc > 1)
		CYCLE_COUNTER_DOWN(while);
	else
		CYCLE_COUNTER_UP(while);
	switch (argc) {
	case 1:
		CYCLE_COUNTER_TIC(defined_elsewhere);
		CYCLE_COUNTER_TOC(defined_elsewhere);
		break;
	default:
		status = 1;
	}
	CYCLE_COUNTER_TOC();
	display_cycle_counters();
	return status;
}
