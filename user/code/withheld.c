#include "code/withheld.h"

#define MOST_UNMETERED_LOADS 4

static const char moved[] =
	"its code has been moved to anonymous memory, as is done for huge pages, where the kernel "
	"has no probes; turn that off in the program";
static const char moves[] =
	"the program seems to copy this code to anonymous memory, as is done for huge pages, and a "
	"copied probe would crash it; turn that off in the program, or if it does not, add --force";
static const char checked[] =
	"the program seems to read this code as data, as for a checksum or a copy, which a probe "
	"would spoil; --force sets the probes anyway";
const char withheld_for_cost[] =
	"its library is loaded again and again, and the kernel would set the probes each time, "
	"past the limit; measure a caller in the program, or raise --max-overhead";
const char withheld_until_main[] =
	"the program checks this code as it starts, as FIPS builds do, which a probe would spoil; "
	"attach with -p once it is running, without --children, or if the check is off, add "
	"--force";

static bool overlaps(struct image_range range, uint64_t start, uint64_t end)
{
	return start < range.end && range.start < end;
}

bool withheld_at_start(struct code *code)
{
	const struct readers *checkers = readers_checkers(code);

	for (size_t i = 0; i < checkers->count; i++) {
		if (checkers->items[i].runs_at_start)
			return true;
	}
	return false;
}

/* Without a filter, the probes are also in every process that starts later. */
static bool start_is_over(const struct plan_options *options, const struct code *code)
{
	return code->has_started && !options->is_unfiltered && !options->is_unhooked;
}

static bool will_move(const struct program *program, const struct plan_options *options,
		      struct code *code, uint64_t start, uint64_t end)
{
	if (code->moved_count && start_is_over(options, code))
		return false;
	for (size_t i = 0; i < program->count; i++) {
		const struct readers *movers = readers_movers(program->modules[i]);
		bool is_own = program->modules[i] == code;

		for (size_t j = 0; j < movers->count; j++) {
			const struct code_reader *mover = &movers->items[j];

			if ((mover->runs_at_start || options->expects_move) &&
			    (mover->range.end ? is_own && overlaps(mover->range, start, end)
					      : is_own || code->info->is_program))
				return true;
		}
	}
	return false;
}

const char *withheld_why(const struct program *program, const struct plan_options *options,
			 struct code *code, uint64_t start, uint64_t end)
{
	const char *why = NULL;

	for (size_t i = 0; i < code->moved_count; i++) {
		if (overlaps(code->moved[i], start, end))
			return moved;
	}
	if (options->is_unhooked && code->loads > MOST_UNMETERED_LOADS)
		return withheld_for_cost;
	if (options->is_forced)
		return NULL;
	if (will_move(program, options, code, start, end))
		return moves;

	const struct readers *checkers = readers_checkers(code);
	for (size_t i = 0; i < checkers->count; i++) {
		if (!overlaps(checkers->items[i].range, start, end))
			continue;
		if (!checkers->items[i].runs_at_start)
			return checked;
		if (!start_is_over(options, code))
			why = withheld_until_main;
	}
	return why;
}
