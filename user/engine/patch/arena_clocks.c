/* The scheduler program, which tells each thread's hook how long the thread has waited. */
#include "engine/patch/arena_state.h"

#include <sys/mman.h>

#include "clocks.skel.h"
#include "core/alloc.h"
#include "core/log.h"
#include "target/btf.h"

static bool load(struct arena *arena, const struct btf_subset *types)
{
	const struct tracker *tracker = arena->context.tracker;
	struct clocks_bpf *bpf = arena->bpf = clocks_bpf__open_opts(&types->options);

	if (!bpf)
		return false;
	bpf->rodata->pid_namespace_inode = tracker->members->state->pid_namespace_inode;
	bpf->rodata->follows_children = arena->settings.follows_children;
	bpf->rodata->misses_switch_ins = tracker->features.misses_switch_ins;
	struct btf *own = tracker->members->kernel_types ? NULL : btf__load_vmlinux_btf();
	const struct btf *kernel = own ? own : tracker->members->kernel_types;
	bool is_filled = kernel && !btf_subset_fill(types, kernel, bpf->obj);

	bpf_program__set_autoload(bpf->progs.on_resume,
				  kernel && !tracker->features.misses_switch_ins &&
					  btf__find_by_name_kind(kernel, "btf_trace_sched_exit_tp",
								 BTF_KIND_TYPEDEF) > 0);
	bpf_program__set_autoload(bpf->progs.on_wakeup,
				  arena->settings.slowest_count || arena->settings.tells_calls);
	btf__free(own);
	if (!is_filled || clocks_bpf__load(bpf))
		return false;
	void *clocks = mmap(NULL, HOOK_CLOCKS_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_map__fd(bpf->maps.clocks), 0);

	arena->clocks = clocks == MAP_FAILED ? NULL : clocks;
	return arena->clocks;
}

void clocks_open(struct arena *arena)
{
	struct btf_subset types;

	if (!arena->context.tracker->members->bpf) {
		arena->why_no_clocks = "only a BPF program on the scheduler can tell it, and that "
				       "takes root";
		return;
	}
	btf_subset_open(&types);
	if (load(arena, &types)) {
		arena->files.clocks_fd = bpf_map__fd(arena->bpf->maps.clocks);
		arena->settings.has_clocks = true;
	} else {
		arena->why_no_clocks = "the kernel refused the BPF program on the scheduler";
	}
	btf_subset_close(&types);
}

/* It runs at each context switch of the machine, so it is on only while calls are counted. */
void clocks_switch(struct arena *arena, bool on)
{
	if (!arena->clocks)
		return;
	const struct bpf_program *programs[] = { arena->bpf->progs.on_thread_exit,
						 arena->bpf->progs.on_resume,
						 arena->bpf->progs.on_wakeup,
						 arena->bpf->progs.on_switch };

	_Static_assert(ARRAY_SIZE(programs) == ARRAY_SIZE(arena->links), "a link for each");
	/* A wait that began before the last stop has ended unseen. */
	for (size_t i = 0; on && !arena->links[0] && i < HOOK_CLOCKS; i++)
		arena->clocks->clocks[i].is_off = false;
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
		if (!on) {
			bpf_link__destroy(arena->links[i]);
			arena->links[i] = NULL;
		} else if (!arena->links[i] && bpf_program__autoload(programs[i]) &&
			   !(arena->links[i] = bpf_program__attach(programs[i]))) {
			arena->why_no_clocks = "the kernel refused to hook the scheduler";
		}
	}
}

void clocks_close(struct arena *arena)
{
	if (arena->clocks)
		munmap(arena->clocks, HOOK_CLOCKS_BYTES);
	clocks_bpf__destroy(arena->bpf);
}
