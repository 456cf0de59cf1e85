/*
 * The links behind the probes. They close in the background, so a probe that is attached again gets
 * a new generation: only one of its two links then counts a hit.
 */
#include "engine/uprobe/probes.h"

#include <stdlib.h>

#define COOKIE_OF_NO_SITE UINT64_MAX

struct link_request probes_request(const struct uprobes *uprobes, bool at_return)
{
	const struct uprobe_bpf *bpf = uprobes->bpf;

	if (at_return && uprobes->features.uprobe_session)
		return (struct link_request){ .program_fd = bpf_program__fd(bpf->progs.on_session),
					      .attach_type = ATTACH_UPROBE_SESSION };
	return (struct link_request){
		.program_fd =
			bpf_program__fd(at_return ? bpf->progs.on_return : bpf->progs.on_site),
		.attach_type = uprobes->features.uprobe_multi ? ATTACH_UPROBE_MULTI : 0,
		.at_return = at_return,
	};
}

static struct link_request request_in(const struct uprobes *uprobes, const struct probed_file *file,
				      bool at_return)
{
	struct link_request request = probes_request(uprobes, at_return);

	request.filter = uprobes->tracker->filter;
	request.file_fd = image_info(file->image)->fd;
	request.file_name = image_info(file->image)->path;
	request.warnings = at_return ? NULL : &uprobes->tracker->warnings;
	return request;
}

static void add_place(const struct uprobes *uprobes, struct link_request *request,
		      const struct probe *probe)
{
	uint64_t generation = (uint64_t)uprobes->generation << COOKIE_GENERATION_SHIFT;

	link_request_add_usdt(request, probe->key.second, probe->site | generation,
			      probe->semaphore_offset);
}

static int attach_missing(struct uprobes *uprobes, struct probed_file *file, bool throttled,
			  bool at_return)
{
	struct link_request request = request_in(uprobes, file, at_return);

	for (size_t i = 0; i < file->count; i++) {
		struct probe *probe = file->probes[i];
		bool *is_there = at_return ? &probe->has_uretprobe : &probe->is_attached;

		if (probe->is_throttled != throttled || *is_there ||
		    !(at_return ? probe->roles & ROLE_URETPROBE : probe->roles))
			continue;
		add_place(uprobes, &request, probe);
		*is_there = probe->was_attached = true;
		/* A session sees the entry too. */
		probe->is_attached |= uprobes->features.uprobe_session;
	}
	return meter_attach(
		uprobes, at_return ? &file->return_links[throttled] : &file->site_links[throttled],
		&request);
}

/* After the probes' other links, so that they run before those. */
static int attach_prefaults(struct uprobes *uprobes, struct probed_file *file, bool throttled)
{
	struct link_request request = request_in(uprobes, file, false);

	request.program_fd = bpf_program__fd(uprobes->bpf->progs.on_prefault);
	for (size_t i = 0; i < file->count; i++) {
		struct probe *probe = file->probes[i];

		if (probe->is_throttled != throttled || !probe->is_attached ||
		    !probe->wants_prefault || probe->has_prefault)
			continue;
		add_place(uprobes, &request, probe);
		probe->has_prefault = true;
	}
	return meter_attach(uprobes, &file->site_links[throttled], &request);
}

static bool is_muted(const struct uprobes *uprobes, uint32_t function)
{
	return uprobes->throttling.duty != DUTY_OBSERVE &&
	       throttle_of(&uprobes->throttling, function);
}

void probes_update_roles(struct uprobes *uprobes)
{
	/* The hits so far are metered by the roles that they met. */
	if (uprobes->throttling.count)
		meter_read(uprobes);
	for (size_t i = 0; i < uprobes->probes.count; i++) {
		const struct probe *probe = probe_at(uprobes, i);
		uint32_t muted =
			is_muted(uprobes, probe->entered) ? ROLES_THAT_CALL | ROLE_URETPROBE : 0;

		if (probe->roles & ROLE_SPAN_RETURN)
			muted &= ~ROLE_URETPROBE;
		__atomic_store_n(&uprobes->sites[probe->site].roles, probe->roles & ~muted,
				 __ATOMIC_SEQ_CST);
		for (size_t j = 0; j < probe->point_count; j++)
			probe->points[j].is_muted = !probe->points[j].is_end &&
						    is_muted(uprobes, probe->points[j].function);
	}
}

/* A session tells of a return only through the link that saw the entry. */
static void outdate_orphans(struct uprobes *uprobes)
{
	for (size_t i = 0; i < uprobes->probes.count; i++) {
		struct probe *probe = probe_at(uprobes, i);
		bool has_orphans = uprobes->features.uprobe_session && probe->has_lost_uretprobe &&
				   probe->roles & ROLE_URETPROBE;

		if (has_orphans && probe->roles & ROLE_ENTRY)
			calls_outdate(uprobes, probe->entered);
		for (size_t j = 0; has_orphans && j < probe->point_count; j++) {
			if (probe->points[j].role == ROLE_SPAN_RETURN)
				calls_outdate(uprobes, probe->points[j].function);
		}
		probe->has_lost_uretprobe = false;
	}
}

int probes_attach(struct uprobes *uprobes)
{
	int error = 0;

	if (uprobes->state != ENGINE_COUNTING)
		return 0;
	for (size_t i = 0; i < uprobes->files.count; i++) {
		for (int throttled = 0; throttled <= (uprobes->throttling.duty != DUTY_OFF);
		     throttled++) {
			for (int at_return = 1; !error && at_return >= 0; at_return--)
				error = attach_missing(uprobes, uprobes->files.items[i], throttled,
						       at_return);
			if (!error && uprobes->options.has_values)
				error = attach_prefaults(uprobes, uprobes->files.items[i],
							 throttled);
		}
	}
	outdate_orphans(uprobes);
	if (uprobes->control->generation)
		__atomic_store_n(&uprobes->control->generation, uprobes->generation,
				 __ATOMIC_SEQ_CST);
	probes_update_roles(uprobes);
	return error;
}

void probes_discard_uretprobes(struct uprobes *uprobes, struct probed_file *file, bool throttled,
			       enum harm harm)
{
	detacher_add(uprobes->tracker->detacher, &file->return_links[throttled], harm);
	for (size_t i = 0; i < file->count; i++) {
		struct probe *probe = file->probes[i];

		if (probe->is_throttled != throttled)
			continue;
		probe->has_lost_uretprobe |= probe->has_uretprobe;
		probe->has_uretprobe = false;
	}
}

void probes_discard(struct uprobes *uprobes, const struct code *code, bool only_throttled,
		    enum harm harm)
{
	for (size_t i = 0; i < uprobes->files.count; i++) {
		struct probed_file *file = uprobes->files.items[i];

		if (code && file->key.first != (uintptr_t)code)
			continue;
		for (int throttled = only_throttled; throttled <= 1; throttled++) {
			detacher_add(uprobes->tracker->detacher, &file->site_links[throttled],
				     harm);
			probes_discard_uretprobes(uprobes, file, throttled, harm);
		}
		for (size_t j = 0; j < file->count; j++) {
			file->probes[j]->is_attached &=
				only_throttled && !file->probes[j]->is_throttled;
			file->probes[j]->has_prefault &= file->probes[j]->is_attached;
			if (code)
				file->probes[j]->roles = 0;
		}
	}
}

int probes_renew(struct uprobes *uprobes, enum harm harm)
{
	probes_discard(uprobes, NULL, false, harm);
	uprobes->generation++;
	return probes_attach(uprobes);
}

static int sweep_file(struct uprobes *uprobes, const struct probed_file *file)
{
	struct link_request request = request_in(uprobes, file, false);
	const struct filter all = request.filter;
	struct links links = { 0 };
	int error = 0;

	/* One link does it for all processes, but its own must be alive. */
	for (size_t i = 0; !error && i < all.count && !links.count; i++) {
		for (size_t j = 0; j < file->count; j++) {
			if (file->probes[j]->is_attached)
				link_request_add_usdt(&request, file->probes[j]->key.second,
						      COOKIE_OF_NO_SITE,
						      file->probes[j]->semaphore_offset);
		}
		request.filter = (struct filter){ &all.pids[i], 1 };
		error = meter_attach(uprobes, &links, &request);
	}
	detacher_add(uprobes->tracker->detacher, &links, HARM_NONE);
	return error;
}

/* Whenever a probe is detached, the kernel takes it out of each process that no filter wants. */
int probes_sweep(struct uprobes *uprobes)
{
	int error = 0;

	for (size_t i = 0; !error && i < uprobes->files.count; i++)
		error = sweep_file(uprobes, uprobes->files.items[i]);
	return error;
}

void probes_free(struct uprobes *uprobes)
{
	for (size_t i = 0; i < uprobes->files.count; i++)
		free(((struct probed_file *)uprobes->files.items[i])->probes);
	map_free(&uprobes->files);
	map_free(&uprobes->probes);
}
