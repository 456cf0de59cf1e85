#include "engine/uprobe/why.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

void why_configure(struct uprobes *uprobes)
{
}
int why_load(struct uprobes *uprobes)
{
	return 0;
}
int why_switch(struct uprobes *uprobes, bool on)
{
	return 0;
}
void why_process_event(struct uprobes *uprobes, const struct process_event *event)
{
}
void why_reset(struct uprobes *uprobes)
{
}
void why_explain(void *engine, uint32_t function, const struct slow_call *call,
		 struct ended_call *ended)
{
}
void why_warn(struct uprobes *uprobes, struct notes *warnings)
{
}
void why_free(struct uprobes *uprobes)
{
}
