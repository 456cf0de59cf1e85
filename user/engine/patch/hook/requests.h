/* Asking pmbpf: for a return site, or to patch what comes while the thread waits. */
#pragma once

#include "threads.h"

#define RT_CONSISTENT 0

/* Returns the request, and in `word` what it was posted with; NULL if there is no room. */
RARE struct posted_request *request_post(const struct thread *thread, __u32 role, __u32 function,
					 __u64 address, __u32 *word)
{
	struct hook_control *control = &shared.control;
	__u32 ticket = __atomic_add_fetch(&control->last_ticket, 1, __ATOMIC_RELAXED);

	*word = ticket << REQUEST_STATE_BITS | REQUEST_POSTED;
	/* Half of the places are kept for holds. */
	for (int i = 0; i < HOOK_REQUESTS / (role ? 1 : 2); i++) {
		struct posted_request *request = &shared.requests[i];

		if (READ_ONCE(request->word) || !SWAP_IF(&request->word, 0, REQUEST_BEING_WRITTEN))
			continue;
		request->role = role;
		request->function = function;
		request->address = address;
		request->is_waiting = role != 0;
		request->process = process.origin.serial;
		thread_describe(thread, &request->thread);
		__atomic_store_n(&request->word, *word, __ATOMIC_SEQ_CST);
		__atomic_store_n(&control->posted, true, __ATOMIC_SEQ_CST);
		return request;
	}
	return NULL;
}

HOT bool is_same_request(const struct posted_request *request, __u32 word)
{
	return !((__atomic_load_n(&request->word, __ATOMIC_ACQUIRE) ^ word) >> REQUEST_STATE_BITS);
}

RARE void hold(struct thread *thread, __u32 role, __u64 address)
{
	struct hook_control *control = &shared.control;
	__u32 word;
	struct posted_request *request = request_post(thread, role, 0, address, &word);

	while (request && is_same_request(request, word) && READ_ONCE(control->is_on) &&
	       !READ_ONCE(control->is_late) && !heap.lacks_ticks &&
	       now_ns() - thread->now_ns < given.settings.hold_limit_ns)
		spin();
	if (!request || (is_same_request(request, word) && READ_ONCE(control->is_on))) {
		if (request)
			request->is_waiting = false;
		control->is_late = true;
		__atomic_fetch_add(&control->hold_timeouts, 1, __ATOMIC_RELAXED);
	}
	/* Its waits were the hook's, as all its time is. */
	if (!given.settings.is_raw)
		clock_use(thread, thread->clock);
}

HOT bool return_site_is_patched(__u64 address)
{
	const struct hook_return_sites *sites = &given.return_sites;
	__u32 mask = READ_ONCE(sites->mask) % RETURN_SITE_PLACES, at = return_site_place(address);

	for (__u32 turn = 0; turn <= mask && sites->addresses[at & mask]; turn++, at++) {
		if (sites->addresses[at & mask] == address)
			return true;
	}
	return false;
}

/* It asks only once. */
RARE void return_site_ask(const struct thread *thread, __u32 function, __u64 address)
{
	__u64 key = path_extend(address << 16, function);
	__u64 *asked = &process.asked[key % ASKED_PLACES];
	__u32 word;

	if (*asked != key && request_post(thread, 0, function, address, &word))
		*asked = key;
}
