/* A label that marked.c has too. Also built as a plugin. */
#include <pmbpf/cycle_counter.h>

void twin(void)
{
	for (int i = 0; i < 7; i++) {
		CYCLE_COUNTER_TIC(step);
		CYCLE_COUNTER_TOC(step);
	}
}

void plugged(void)
{
	CYCLE_COUNTER_TIC();
	CYCLE_COUNTER_TOC();
}
