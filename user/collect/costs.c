/* What the probes have cost the target. */
#include "collect/state.h"

double collector_call_cost_ns(const struct collector *collector,
			      const struct plan_function *function)
{
	return collector->calibration.call[function->entry_kind][function->exit_kind][SLOT_CPU];
}
