#include "code/entry.h"

#include "code/claims.h"
#include "code/markers.h"
#include "code/survey.h"

#define MAX_SKIPPED 8
/* Vector code can begin with a long run of instructions that the kernel refuses. */
#define MAX_SKIPPED_IF_FORCED 64

/* The survey that patches need also knows where a jump through a pointer can lead. */
static bool is_safe_from_pointers(const struct body *body, const struct entry *entry, bool patches)
{
	if (entry->frame_bytes < body->blind_depth)
		return true;
	const struct survey *survey = patches ? survey_at(body->code, body->start) : NULL;

	for (uint64_t at = body->start + 1; survey && at <= entry->insn.vaddr; at++) {
		if (survey_has(survey, at, MARK_LANDING | MARK_UNSURE))
			return false;
	}
	return survey;
}

static bool is_passed_once(const struct body *body, const struct entry *entry, bool patches)
{
	return entry->insn.vaddr == body->start ||
	       (entry->insn.vaddr < body->first_landing &&
		is_safe_from_pointers(body, entry, patches) &&
		!code_is_entered(body->code, body, body->start + 1, entry->insn.vaddr));
}

static bool can_step_over(const struct insn *insn, const struct entry_rules *rules)
{
	if (insn->flow != FLOW_NEXT)
		return false;
	if (rules->keep_return_address)
		return insn->sp_effect == SP_KEPT && !(insn->flags & INSN_CHANGES_LINK);
	return insn->sp_effect == SP_KEPT || (insn->sp_effect == SP_ADDED && insn->sp_bytes <= 0);
}

static bool is_negligible(const struct body *body, const struct insn *insn,
			  const struct entry_rules *rules)
{
	if (insn->flags & (INSN_SLOW | INSN_STORES))
		return false;
	/* Go's stack check reads the goroutine, which is always in memory. */
	if (!(insn->flags & INSN_LOADS) ||
	    (body->code->info->is_go && insn->load_base == body->code->architecture->go_goroutine))
		return true;
	return !rules->keep_loads && (!rules->keep_pointer_loads || insn->load_base == REGISTER_IP);
}

bool entry_find(const struct body *body, const struct entry_rules *rules, struct entry *entry)
{
	struct decoding decoding = { 0 };
	struct entry at = { 0 };
	uint64_t vaddr = body->start;
	bool found = false;

	for (; vaddr < body->end && code_decode(body->code, &decoding, vaddr, &at.insn);
	     vaddr += at.insn.length, at.skipped++) {
		unsigned flags = at.insn.flags;
		bool usable = claims_allow(body, &at.insn, rules->patches) &&
			      !(rules->avoid_calls && at.insn.target && at.insn.flow == FLOW_CALL);
		bool better =
			!found || flags & INSN_EMULATED || entry->insn.flags & INSN_LANDING_MARK;

		if (at.skipped && regions_have_marker_at(markers_regions(body->code), vaddr))
			break;
		if (usable && better) {
			if (!is_passed_once(body, &at, rules->patches))
				break;
			*entry = at;
			found = true;
			if (flags & INSN_EMULATED || !rules->slide || rules->patches)
				break;
		}
		bool is_forced = (!found && !rules->patches) || rules->measures_nothing;
		if (!can_step_over(&at.insn, rules) ||
		    clobbers_any(body->code, &at.insn, at.frame_bytes, rules->preserved) ||
		    at.skipped >= (is_forced ? MAX_SKIPPED_IF_FORCED : MAX_SKIPPED) ||
		    (!is_forced && !is_negligible(body, &at.insn, rules)))
			break;
		at.skips_slow_work |= (flags & INSN_SLOW) != 0;
		if (at.insn.sp_effect == SP_ADDED)
			at.frame_bytes -= at.insn.sp_bytes;
	}
	return found;
}
