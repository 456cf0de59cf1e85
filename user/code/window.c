#include "code/window.h"

#include <stdlib.h>
#include <sys/param.h>

#include "code/landings.h"
#include "code/patching.h"
#include "code/survey.h"
#include "core/alloc.h"
#include "symbols/elf/bytes.h"
#include "symbols/elf/go_table.h"

#define MAX_BYTES_BEFORE 16
/* With a hook at each of these bytes, a trampoline still fits in its buffer. */
#define MAX_MERGED_BYTES 36
#define HOP_PAGE_BYTES 4096
#define HOP_REACH 128

#define NO_ROOM "there is no room for a jump between the places that other code leads to"
#define NO_HOP "only a short jump fits, and no padding is left within its reach"
#define UNKNOWN_TARGETS "it has a jump or a landing pad whose targets are not known"
#define PINNED "an instruction would have to move that works only where it is"
#define MAY_FAULT "an instruction would have to move whose fault the program may handle"
#define MAY_PREEMPT "a preempted goroutine may be waiting to go on inside the jump"
#define NO_CODE "no function that is known has an instruction there"

/* Looks for a window in one function. */
struct search {
	struct code *code;
	const struct survey *survey;
	const struct go_function *go; /* NULL in any other code */
	const char *obstacle;         /* the last, other than a want of room */
};

/*
 * The hops of one page of code, into its own padding. They are given out all at once, to every
 * place that a plan may ask for, so no window gets what another could need.
 */
struct hop_page {
	struct key key;
	size_t count;
	struct hop {
		uint64_t start, padding;
	} hops[];
};

static bool search_at(struct code *code, uint64_t vaddr, struct search *search)
{
	const struct go_function *go = go_function_at(code->image, vaddr);

	/* Go's own linker lists the C functions that it links, with no frame sizes. */
	if (go && !go_frame_at(code->image, go, go->start, &(struct go_frame){ 0 }))
		go = NULL;
	*search = (struct search){ code, survey_at(code, vaddr), go, NULL };
	return search->survey;
}

static bool has(const struct search *search, uint64_t vaddr, unsigned marks)
{
	return survey_has(search->survey, vaddr, marks);
}

static bool refuse(struct search *search, const char *obstacle)
{
	search->obstacle = obstacle;
	return false;
}

static unsigned traits_at(const struct search *search, uint64_t vaddr)
{
	struct bytes bytes = image_bytes(search->code->image, vaddr);

	return search->code->architecture->patching->traits(bytes.data, bytes.size, search->go);
}

static bool is_call(const struct search *search, uint64_t vaddr)
{
	struct insn insn;

	return code_decode_raw(search->code, vaddr, &insn) && insn.flow == FLOW_CALL;
}

static bool can_replace(struct search *search, uint64_t vaddr)
{
	uint64_t end = survey_next(search->survey, vaddr);

	if (vaddr >= search->survey->end || has(search, vaddr, MARK_DEAD))
		return false;
	for (uint64_t at = vaddr; at < end; at++) {
		if (has(search, at, MARK_PINNED) || landings_pin(search->code, at) ||
		    (at > vaddr && has(search, at, MARK_LANDING)))
			return refuse(search, PINNED);
	}
	unsigned traits = traits_at(search, vaddr);

	if (traits & TRAIT_RECEIVES)
		return false;
	if (traits & TRAIT_PINNED ||
	    (has(search, vaddr, MARK_FILLER) && has(search, vaddr, MARK_ENDS_FLOW)))
		return refuse(search, PINNED);
	if (traits & TRAIT_MAY_FAULT && landings_catch_fault(search->code, vaddr))
		return refuse(search, MAY_FAULT);
	return true;
}

static bool can_displace(struct search *search, uint64_t vaddr)
{
	return !is_call(search, vaddr) && can_replace(search, vaddr);
}

/* Whether the instruction at `vaddr` is reached only from the one at `previous`. */
static bool follows(struct search *search, uint64_t previous, uint64_t vaddr)
{
	if (has(search, previous, MARK_ENDS_FLOW) || has(search, vaddr, MARK_LANDING))
		return false;
	return !has(search, vaddr, MARK_UNSURE) || refuse(search, UNKNOWN_TARGETS);
}

/*
 * Where a window ends whose first `size` bytes are overwritten; 0 if they cannot be. A goroutine
 * that is suspended cannot be moved to a trampoline, where the collector would not know its frame.
 * So the instruction at which it would go on must keep its bytes.
 */
static uint64_t grow(struct search *search, uint64_t start, unsigned size)
{
	uint64_t at = start;

	while (can_displace(search, at)) {
		uint64_t next = survey_next(search->survey, at);

		if (next >= start + size)
			return next;
		if (has(search, next, MARK_DEAD)) {
			while (next < start + size && has(search, next, MARK_DEAD))
				next++;
			return next == start + size ? next : 0;
		}
		if (!follows(search, at, next))
			break;
		if (search->go && go_may_preempt(search->code->image, search->go, next))
			return refuse(search, MAY_PREEMPT);
		at = next;
	}
	return 0;
}

/* Its instructions. Padding is free, unless that leaves too little of it for a hop. */
static unsigned cost_of(const struct search *search, uint64_t start, uint64_t end)
{
	unsigned jump_bytes = search->code->architecture->patching->jump_bytes;
	unsigned cost = 0, used = 0, left = 0;

	for (uint64_t at = start; at < end; at++) {
		used += has(search, at, MARK_DEAD);
		cost += has(search, at, MARK_START) && !has(search, at, MARK_DEAD);
	}
	while (used && left < jump_bytes && has(search, end + left, MARK_DEAD))
		left++;
	return left < jump_bytes && used + left >= jump_bytes ? cost + jump_bytes : cost;
}

/* The cheapest window around that instruction with room for a jump of that size. */
static bool fit(struct search *search, uint64_t vaddr, unsigned size, struct window *window)
{
	unsigned best = UINT32_MAX;

	for (uint64_t start = vaddr; best > 1 && can_displace(search, start);) {
		uint64_t end = grow(search, start, size);

		if (end) {
			end = MAX(end, survey_next(search->survey, vaddr));

			unsigned cost = cost_of(search, start, end);

			if (cost < best)
				*window = (struct window){ start, end, 0, 1ULL << (vaddr - start),
							   search->go };
			best = MIN(best, cost);
		}
		uint64_t previous = survey_previous(search->survey, start);

		if (!follows(search, previous, start) || vaddr - previous > MAX_BYTES_BEFORE)
			break;
		start = previous;
	}
	return best != UINT32_MAX;
}

/* Moves on to the instruction that has the hook in place of a mark for indirect branches. */
static bool pass_marks(struct search *search, uint64_t *vaddr)
{
	while (traits_at(search, *vaddr) & TRAIT_RECEIVES) {
		*vaddr = survey_next(search->survey, *vaddr);
		if (*vaddr >= search->survey->end || has(search, *vaddr, MARK_LANDING))
			return false;
	}
	return true;
}

struct allotment {
	uint64_t page;
	uint64_t *slots; /* rising; 0 once it is given away */
	size_t slot_count;
	uint64_t *wishes[2]; /* the starts of windows: for entries and exits, and for the rest */
	size_t wish_counts[2];
};

/* The instructions just before may grow into the gap, so its slots are counted from its end. */
static void add_slots(struct allotment *allotment, struct search *search, uint64_t gap)
{
	unsigned size = search->code->architecture->patching->jump_bytes;
	uint64_t first = gap, end = gap;
	struct window window;

	while (has(search, end, MARK_DEAD))
		end++;
	for (uint64_t at = gap - size + 1; end - gap >= size && at < gap; at++) {
		if (has(search, at, MARK_START) && fit(search, at, size, &window))
			first = MAX(first, window.end);
	}
	while (end - first >= size)
		end -= size;
	for (uint64_t at = end; has(search, at, MARK_DEAD); at += size) {
		if (at >= allotment->page && at + size <= allotment->page + HOP_PAGE_BYTES)
			*ARRAY_APPEND(allotment->slots, allotment->slot_count) = at;
	}
}

static void add_wish(struct allotment *allotment, struct search *search, uint64_t vaddr)
{
	const struct patching *patching = search->code->architecture->patching;
	size_t rank = has(search, vaddr, MARK_BOUNDARY) ? 0 : 1;
	struct window window;

	if (pass_marks(search, &vaddr) && !fit(search, vaddr, patching->jump_bytes, &window) &&
	    fit(search, vaddr, patching->short_jump_bytes, &window) &&
	    window.start - allotment->page < HOP_PAGE_BYTES)
		*ARRAY_APPEND(allotment->wishes[rank], allotment->wish_counts[rank]) = window.start;
}

static void read_page(struct code *code, struct allotment *allotment)
{
	uint64_t end = allotment->page + HOP_PAGE_BYTES + MAX_BYTES_BEFORE;
	struct search search = { 0 };

	for (uint64_t at = allotment->page - MIN(allotment->page, MAX_WINDOW_BYTES); at < end;
	     at++) {
		/* Padding belongs to no function, and stays with the survey before it. */
		if (!search.survey || has(&search, at, MARK_LANDING)) {
			struct search next;

			if (search_at(code, at, &next))
				search = next;
			else if (!search.survey || at >= search.survey->padded_end)
				continue;
		}
		if (has(&search, at, MARK_DEAD) && !has(&search, at - 1, MARK_DEAD))
			add_slots(allotment, &search, at);
		else if (has(&search, at, MARK_START) &&
			 has(&search, at, MARK_BOUNDARY | MARK_AFTER_CALL | MARK_UNUSUAL))
			add_wish(allotment, &search, at);
	}
}

/* Taking the lowest slot in reach, by rising address, serves as many as can be served. */
static void grant(struct allotment *allotment, uint64_t next, uint64_t start, struct hop_page *page)
{
	for (size_t i = 0; i < page->count; i++) {
		if (page->hops[i].start == start)
			return;
	}
	for (size_t i = 0; i < allotment->slot_count; i++) {
		uint64_t slot = allotment->slots[i];

		if (slot && slot + HOP_REACH >= next && slot < next + HOP_REACH &&
		    (uint8_t)(slot - next) != X86_BREAKPOINT) {
			page->hops[page->count++] = (struct hop){ start, slot };
			allotment->slots[i] = 0;
			return;
		}
	}
}

static const struct hop_page *hop_page_at(struct code *code, uint64_t vaddr)
{
	struct allotment allotment = { .page = vaddr - vaddr % HOP_PAGE_BYTES };
	struct key key = { allotment.page, 0 };
	struct hop_page *page = map_find(&code->hop_pages, key);

	if (page)
		return page;
	read_page(code, &allotment);
	page = map_add(&code->hop_pages, key,
		       sizeof(*page) + allotment.slot_count * sizeof(*page->hops));
	for (size_t rank = 0; rank < ARRAY_SIZE(allotment.wishes); rank++) {
		for (size_t i = 0; i < allotment.wish_counts[rank]; i++) {
			uint64_t start = allotment.wishes[rank][i];

			grant(&allotment, start + code->architecture->patching->short_jump_bytes,
			      start, page);
		}
		free(allotment.wishes[rank]);
	}
	free(allotment.slots);
	ADDRESS_SORT(page->hops, page->count);
	return page;
}

static bool fit_hop(struct search *search, uint64_t vaddr, struct window *window)
{
	unsigned size = search->code->architecture->patching->short_jump_bytes;

	if (!size || !fit(search, vaddr, size, window))
		return false;
	const struct hop_page *page = hop_page_at(search->code, window->start);
	const struct hop *hop = ADDRESS_FIND(page->hops, page->count, window->start);

	window->hop = hop ? hop->padding : 0;
	return hop || refuse(search, search->obstacle ?: NO_HOP);
}

/*
 * The call overwrites what an earlier one has left, by which a hook tells a return from a branch.
 * The trampoline can put that back only if no branch leads here.
 */
static bool fit_call(struct search *search, uint64_t vaddr, struct window *window)
{
	if (has(search, vaddr, MARK_AFTER_CALL) && has(search, vaddr, MARK_LANDING | MARK_UNSURE))
		return false;
	*window = (struct window){ vaddr, survey_next(search->survey, vaddr), 0, 1, search->go };
	return can_replace(search, vaddr);
}

/* A function's unknown targets may lie in a part of it that the compiler has moved away. */
static bool may_be_entered(const struct search *search, const struct body *body,
			   const struct window *window)
{
	const struct survey *whole = survey_at(search->code, body->start);

	return whole && whole != search->survey && whole->has_unknown_targets &&
	       search->code->architecture->patching->short_jump_bytes &&
	       MIN(window->end, search->survey->end) > survey_next(search->survey, window->start);
}

static const char *search_window(struct code *code, const struct body *body, uint64_t vaddr,
				 struct window *window)
{
	struct search search;

	if (!search_at(code, vaddr, &search) || !has(&search, vaddr, MARK_START))
		return NO_CODE;
	if (!pass_marks(&search, &vaddr))
		return NO_ROOM;
	if (is_call(&search, vaddr))
		return fit_call(&search, vaddr, window) ? NULL : search.obstacle ?: NO_ROOM;
	if (!fit(&search, vaddr, code->architecture->patching->jump_bytes, window) &&
	    !fit_hop(&search, vaddr, window))
		return search.obstacle ?: NO_ROOM;
	return body && may_be_entered(&search, body, window) ? UNKNOWN_TARGETS : NULL;
}

/* Each plan asks again, several times over, and a held thread may be waiting for it. */
const char *window_find(struct code *code, const struct body *body, uint64_t vaddr,
			struct window *window)
{
	struct key key = { vaddr, body ? body->start : 0 };
	struct found_window {
		struct key key;
		struct window window;
		const char *refusal;
	} *found = map_find(&code->windows, key);

	if (!found) {
		found = map_add(&code->windows, key, sizeof(*found));
		found->refusal = search_window(code, body, vaddr, &found->window);
	}
	*window = found->window;
	return found->refusal;
}

/* Of two with one start, that which needs no hop comes first. */
static int compare_windows(const void *left, const void *right)
{
	const struct window *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (a->hop > b->hop) - (a->hop < b->hop);
}

size_t windows_merge(struct window *windows, size_t count)
{
	size_t kept = 0;

	if (count)
		qsort(windows, count, sizeof(*windows), compare_windows);
	for (size_t i = 0; i < count; i++) {
		struct window next = windows[i], *last = kept ? &windows[kept - 1] : NULL;

		if (last && next.start < last->end) {
			uint64_t distance = next.start - last->start;

			if (next.end - last->start <= MAX_MERGED_BYTES) {
				last->end = MAX(last->end, next.end);
				last->hooks |= next.hooks << distance;
				continue;
			}
			/* No window is so long that this cuts into the jump of the last. */
			next.hooks |= last->hooks >> distance;
			last->hooks &= (1ULL << distance) - 1;
			last->end = next.start;
		}
		windows[kept++] = next;
	}
	return kept;
}
