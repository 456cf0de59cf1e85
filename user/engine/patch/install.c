/*
 * Each attempt reads the target afresh, plans while it runs, and stops it once. One that catches
 * the target at a bad moment leaves a state from which the next goes on, just as a killed pmbpf
 * does.
 */
#include "engine/patch/install.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "core/system.h"
#include "engine/patch/install_memory.h"
#include "engine/patch/install_rewrite.h"

/* The pauses between them grow, and come to about a third of a second in all. */
#define MAX_ATTEMPTS 24
#define PAUSE_STEP_NS NS_PER_MS
#define PATIENCE_NS (3 * NS_PER_SECOND)
/* How often a thread may be found in a reservation before that is left to it. */
#define ATTEMPTS_PER_RESERVATION 4
/* Well clear of the libraries, whose pools need the room near them. */
#define RESERVATION_BELOW_STACK (128UL << 30)

struct installer {
	struct tracee *tracee;
	const struct install_request *request; /* NULL to take all patches out */
	struct install_result *result;
	struct owner run;
	int attempts;
	int occupied;   /* attempts that found a thread in the reservation that they wanted */
	bool only_maps; /* see tracee_needs_shelter() */

	/* Of one attempt: */
	struct address_space space;
	struct ledgers ledgers;
	struct ledger *ledger; /* the one to use; NULL if a new one is needed, or none */
	bool must_renew;
	struct install_plan plan;
};

static bool is_last_try(const struct installer *installer)
{
	return installer->attempts >= MAX_ATTEMPTS - 1;
}

/* With a ledger, it also tells whether that is vacant. */
static int rewrite(struct installer *installer, struct install_plan *plan,
		   const struct ledger *ledger, bool *is_vacant)
{
	struct places places = places_find(installer->tracee, &installer->space);
	int error = rewrite_code(&(struct rewrite){ .tracee = installer->tracee,
						    .ledgers = &installer->ledgers,
						    .plan = plan,
						    .places = &places,
						    .is_last_try = is_last_try(installer),
						    .result = installer->result });

	if (ledger)
		*is_vacant = memory_is_vacant(&ledger->header, &places);
	free(places.items);
	return error;
}

static int take_all_out(struct installer *installer, bool *is_vacant)
{
	static struct install_plan nothing;

	*is_vacant = true;
	if (!installer->ledgers.count)
		return 0;
	int error = rewrite(installer, &nothing, installer->ledger, is_vacant);

	installer->occupied += !error && !*is_vacant;
	return error;
}

static int disown_all(struct installer *installer)
{
	int error = 0;

	for (size_t i = 0; !error && i < installer->ledgers.count; i++) {
		struct ledger_header *header = &installer->ledgers.items[i].header;

		header->owner = (struct owner){ 0 };
		error = ledger_store(installer->tracee, header);
	}
	return error;
}

static int provide(struct installer *installer)
{
	struct ledger_header *planned = &installer->plan.header;
	struct ledger_header fresh = ledger_header_new(planned->address - LEDGER_GUARD_BYTES);
	struct ledger_header *header = installer->ledger ? &installer->ledger->header : &fresh;
	struct memory_request request = { .run = &installer->run,
					  .guardian_pid = installer->request->guardian_pid,
					  .pools = planned->pools,
					  .pool_count = planned->pool_count };
	bool is_vacant = true;
	int error = 0;

	if (installer->must_renew) {
		request.files = installer->request->files;
		error = take_all_out(installer, &is_vacant) ?: disown_all(installer);
	}
	if (error || !is_vacant)
		return error ?: TRACEE_UNSETTLED;
	if (!installer->ledger)
		error = memory_reserve(installer->tracee, &installer->space, header);
	if (!error && (request.files || header->pool_count < request.pool_count))
		error = memory_provide(installer->tracee, &installer->space, header, &request);
	planned->generation = header->generation;
	planned->owner = header->owner;
	return error;
}

static int prepare(struct installer *installer)
{
	const struct install_request *request = installer->request;
	struct ledger_header *header = &installer->plan.header;
	bool is_fresh = header->stage != HOOK_IS_PREPARED;

	header->stage = HOOK_IS_PREPARED;
	return request->prepare(request->context, installer->tracee,
				header->address + LEDGER_HOOK_OFFSET, is_fresh);
}

static int patch_stopped(void *context)
{
	struct installer *installer = context;
	int error = ledgers_claim(installer->tracee, &installer->ledgers) ?: provide(installer);

	if (error || installer->only_maps)
		return error;
	error = prepare(installer) ?: install_plan_store(&installer->plan, installer->tracee);
	return error ?: rewrite(installer, &installer->plan, NULL, NULL);
}

/* A failed mmap can leave a hole, and another version of pmbpf may have laid it out. A fork leaves
 * holes among the counters, where the kernel places nothing while there is room above. */
static bool is_reusable(const struct installer *installer, const struct ledger *ledger)
{
	const struct address_space *space = &installer->space;
	uint64_t at = ledger->header.address, end = at + LEDGER_HOOK_OFFSET + HOOK_COUNTERS_OFFSET;
	const struct area *area;

	while (at < end && (area = ADDRESS_RANGE(space->areas, space->count, at)))
		at = area->end;
	return at >= end && ledger->header.size == RESERVATION_BYTES;
}

/* The hook's memory stays if a thread will not leave it, or if no call can be injected. */
static int restore_stopped(void *context)
{
	struct installer *installer = context;
	bool is_vacant = true;
	int error = ledgers_claim(installer->tracee, &installer->ledgers)
			    ?: take_all_out(installer, &is_vacant);

	if (error || (!is_vacant && installer->occupied < ATTEMPTS_PER_RESERVATION &&
		      !is_last_try(installer)))
		return error ?: TRACEE_UNSETTLED;
	if (installer->ledger && is_vacant && is_reusable(installer, installer->ledger))
		memory_release(installer->tracee, &installer->space, &installer->ledger->header);
	return disown_all(installer);
}

static int stop_for(struct installer *installer, int (*work)(void *))
{
	return tracee_while_stopped(installer->tracee, work, installer,
				    &installer->result->paused_ns);
}

static int restore_sheltered(void *context)
{
	return stop_for(context, restore_stopped);
}

static int map_sheltered(void *context)
{
	struct installer *installer = context;

	installer->only_maps = true;
	return stop_for(installer, patch_stopped);
}

static int choose_ledger(struct installer *installer)
{
	struct ledger_header *header = &installer->plan.header;
	const struct area *stack = address_space_stack(&installer->space);
	int skipped = installer->occupied && is_last_try(installer)
			      ? INT_MAX
			      : installer->occupied / ATTEMPTS_PER_RESERVATION;

	installer->must_renew =
		!installer->ledger || installer->ledger->header.stage == HOOK_IS_UNMAPPED;
	for (size_t i = 0; !installer->ledger && i < installer->ledgers.count; i++) {
		if (is_reusable(installer, &installer->ledgers.items[i]) && !skipped--)
			installer->ledger = &installer->ledgers.items[i];
	}
	if (!installer->ledger) {
		struct room_request room = { .size = RESERVATION_BYTES, .highest = UINT64_MAX };

		room.near = stack ? stack->end - RESERVATION_BELOW_STACK : RESERVATION_BELOW_STACK;
		uint64_t start = address_space_claim(&installer->space, &room);

		*header = ledger_header_new(start);
		return start ? 0 : TRACEE_NO_ROOM;
	}
	*header = installer->ledger->header;
	if (installer->must_renew)
		ledger_header_reset(header);
	return 0;
}

static size_t count_wanted(const struct install_plan *plan, size_t *present)
{
	size_t wanted = 0;

	*present = 0;
	for (size_t i = 0; i < plan->patch_count; i++) {
		wanted += !plan->patches[i].refusal;
		*present += plan->patches[i].is_present;
	}
	return wanted;
}

static size_t count_patches(const struct ledgers *ledgers)
{
	size_t count = 0;

	for (const struct ledger *at = ledgers->items; at < ledgers->items + ledgers->count; at++) {
		for (size_t i = 0; i < at->header.record_count; i++)
			count += at->presence[i] != ABSENT;
	}
	return count;
}

/* The state that a sheltered child leaves is one to read afresh. */
#define MAPPED_IN_SHELTER 1

static int patch(struct installer *installer)
{
	struct install_plan *plan = &installer->plan;
	size_t present, wanted;
	int error = choose_ledger(installer);

	if (error)
		return error;
	uint32_t pool_count = plan->header.pool_count;

	install_plan_lay_out(plan, &installer->space,
			     installer->must_renew ? NULL : installer->ledger);
	wanted = count_wanted(plan, &present);
	installer->result->kept = present;
	installer->result->hook_address = plan->header.address + LEDGER_HOOK_OFFSET;
	if (plan->header.stage == HOOK_IS_PREPARED && present == wanted &&
	    present == count_patches(&installer->ledgers))
		return prepare(installer);
	if ((!installer->must_renew && plan->header.pool_count == pool_count) ||
	    !tracee_needs_shelter(installer->tracee))
		return stop_for(installer, patch_stopped);
	error = tracee_in_shelter(map_sheltered, installer);
	installer->occupied += error == TRACEE_UNSETTLED;
	return error ?: MAPPED_IN_SHELTER;
}

static int restore(struct installer *installer)
{
	for (size_t i = 0; !installer->ledger && i < installer->ledgers.count; i++) {
		if (installer->ledgers.items[i].header.owner.inode)
			installer->ledger = &installer->ledgers.items[i];
	}
	if (!installer->ledger && !count_patches(&installer->ledgers))
		return 0;
	if (!tracee_needs_shelter(installer->tracee))
		return stop_for(installer, restore_stopped);
	int error = tracee_in_shelter(restore_sheltered, installer);

	installer->occupied += error == TRACEE_UNSETTLED;
	return error;
}

static int attempt(struct installer *installer)
{
	bool is_taken = false;
	size_t present;
	int error =
		address_space_read(installer->tracee, &installer->space)
			?: ledgers_read(installer->tracee, &installer->space, &installer->ledgers);

	if (error)
		return error;
	for (size_t i = 0; i < installer->ledgers.count; i++) {
		struct ledger *ledger = &installer->ledgers.items[i];

		is_taken |= ledger_is_taken(ledger, &installer->run);
		if (ledger_is_of(ledger, &installer->run))
			installer->ledger = ledger;
	}
	if (installer->request)
		install_plan_locate(&installer->plan, installer->tracee, &installer->space,
				    installer->request, &installer->ledgers);
	bool wants_hook = installer->request &&
			  (installer->ledger || count_wanted(&installer->plan, &present));

	if (is_taken)
		return wants_hook ? TRACEE_PATCHED : 0;
	return wants_hook ? patch(installer) : restore(installer);
}

static int report(struct installer *installer)
{
	const struct install_request *request = installer->request;
	const struct ledger_header *header = &installer->plan.header;

	for (size_t i = 0; i < installer->plan.patch_count; i++) {
		const struct patch *patch = &installer->plan.patches[i];

		/* A refusal is for good, and the code may only have gone while it was read. */
		if (patch->refusal && !installer->attempts)
			return TRACEE_UNSETTLED;
		if (patch->refusal)
			request->refuse(request->context, patch->module->code, patch->window,
					patch->refusal);
	}
	if (!request || !request->note_code || !installer->result->hook_address)
		return 0;
	request->note_code(request->context, installer->result->hook_address);
	request->note_code(request->context, header->address);
	for (size_t i = 0; i < header->pool_count; i++)
		request->note_code(request->context, header->pools[i].start);
	return 0;
}

static void end_attempt(struct installer *installer, int error)
{
	if (error)
		installer->result->hook_address = 0;
	install_plan_free(&installer->plan);
	memset(&installer->plan, 0, sizeof(installer->plan));
	ledgers_free(&installer->ledgers);
	address_space_free(&installer->space);
	installer->ledger = NULL;
}

/* Another tracer may be a guardian at work, or a pmbpf that is dying. */
static int run_attempts(struct installer *installer, int shared_fd)
{
	uint64_t start_ns = monotonic_ns();
	int error = owner_of_run(shared_fd, &installer->run);

	if (error || tracee_is_guest(installer->tracee))
		return error;
	for (;;) {
		uint64_t paused_ns = installer->result->paused_ns;

		error = attempt(installer) ?: report(installer);
		end_attempt(installer, error);
		if (error != TRACEE_UNSETTLED && error != TRACEE_TRACED &&
		    error != MAPPED_IN_SHELTER)
			return error;
		if (is_last_try(installer))
			return error < 0 ? error : TRACEE_UNSETTLED;
		/* The target gets at least as long to run as it was stopped. */
		struct timespec pause =
			timespec_from_ns(installer->result->paused_ns - paused_ns +
					 (uint64_t)++installer->attempts * PAUSE_STEP_NS);

		nanosleep(&pause, NULL);
		if (monotonic_ns() - start_ns > PATIENCE_NS)
			installer->attempts = MAX_ATTEMPTS;
	}
}

int install(struct tracee *tracee, const struct install_request *request,
	    struct install_result *result)
{
	struct installer installer = { .tracee = tracee, .request = request, .result = result };

	*result = (struct install_result){ 0 };
	return run_attempts(&installer, request->files->shared_fd);
}

int uninstall(int pid, int shared_fd)
{
	struct install_result result = { 0 };
	struct installer installer = { .result = &result };
	int error = tracee_open(pid, &installer.tracee) ?: run_attempts(&installer, shared_fd);

	tracee_close(installer.tracee);
	return error;
}
