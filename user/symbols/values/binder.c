#include "symbols/values/binder.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "symbols/elf/debug_info.h"
#include "symbols/names/spec.h"
#include "symbols/values/compile.h"
#include "symbols/values/path.h"

#define NAMES_SHOWN 3
#define FIRST_SHOWN_SLOT 1
#define FIRST_CONDITION_SLOT (FIRST_SHOWN_SLOT + MAX_SHOWN)

/* Something that holds of some functions, in the words that the first of them gave. */
struct finding {
	char *text;
	char *names[NAMES_SHOWN];
	size_t count;
};

struct outcome {
	struct finding problem, caveat, conflict;
	bool is_taken;
};

struct binder {
	const struct specs *specs;
	struct outcome *outcomes; /* for each option */
	struct value_tables tables;
};

struct binder *binder_new(const struct specs *specs)
{
	struct binder *binder = alloc_zeroed(1, sizeof(*binder));

	binder->specs = specs;
	binder->outcomes = alloc_zeroed(specs->option_count, sizeof(*binder->outcomes));
	return binder;
}

static void finding_free(struct finding *finding)
{
	for (size_t i = 0; i < NAMES_SHOWN; i++)
		free(finding->names[i]);
	free(finding->text);
}

void binder_free(struct binder *binder)
{
	if (!binder)
		return;
	for (size_t i = 0; i < binder->specs->option_count; i++) {
		finding_free(&binder->outcomes[i].problem);
		finding_free(&binder->outcomes[i].caveat);
		finding_free(&binder->outcomes[i].conflict);
	}
	free(binder->outcomes);
	free(binder);
}

struct value_tables *binder_tables(struct binder *binder)
{
	return &binder->tables;
}

/* Takes over the text. With NULL, nothing was found. */
static void finding_add(struct finding *finding, const char *name, char *text)
{
	if (!text)
		return;
	if (finding->count < NAMES_SHOWN)
		finding->names[finding->count] = alloc_string(name);
	if (finding->count++)
		free(text);
	else
		finding->text = text;
}

static struct value_reader *reader_in(struct value_rules *rules, size_t slot)
{
	if (slot >= FIRST_CONDITION_SLOT)
		return &rules->conditions[slot - FIRST_CONDITION_SLOT].reader;
	return slot ? &rules->shown[slot - FIRST_SHOWN_SLOT] : &rules->key;
}

/* specs_add_value() has seen to it that there is room. */
static uint8_t intern_glob(struct value_tables *tables, const struct value_glob *glob)
{
	uint32_t i = 0;

	while (i < tables->glob_count && memcmp(&tables->globs[i], glob, sizeof(*glob)) != 0)
		i++;
	if (i == tables->glob_count)
		tables->globs[tables->glob_count++] = *glob;
	return i + 1;
}

/* The rules must have begun as zeroed bytes. 0 if there is no room. */
static uint32_t intern_rules(struct value_tables *tables, const struct value_rules *rules)
{
	for (uint32_t i = 0; i < tables->rule_count; i++) {
		if (memcmp((const void *)&tables->rules[i], (const void *)rules, sizeof(*rules)) ==
		    0)
			return i + 1;
	}
	if (tables->rule_count == MAX_RULES)
		return 0;
	memcpy(&tables->rules[tables->rule_count], rules, sizeof(*rules));
	return ++tables->rule_count;
}

static void fill_slot(struct binder *binder, struct value_rules *rules, size_t slot,
		      const struct value_option *option, const struct value_condition *compiled)
{
	*reader_in(rules, slot) = compiled->reader;
	if (option->use != USE_SHOW)
		rules->decides_at_return |= compiled->reader.at_return;
	if (option->use != USE_WHERE)
		return;

	struct value_condition *condition = &rules->conditions[slot - FIRST_CONDITION_SLOT];
	const struct value_glob *glob = option->predicate.glob;

	condition->literal = compiled->literal;
	condition->outcomes = compiled->outcomes;
	condition->glob = glob ? intern_glob(&binder->tables, glob) : 0;
}

/* The free one that is next for the option, or the one that has its like. VALUE_SLOTS if neither.
 */
static size_t find_slot(const struct typed_values *typed, const struct value_option *option)
{
	size_t slot = option->use == USE_KEY    ? 0
		      : option->use == USE_SHOW ? FIRST_SHOWN_SLOT
						: FIRST_CONDITION_SLOT;
	size_t end = option->use == USE_KEY    ? FIRST_SHOWN_SLOT
		     : option->use == USE_SHOW ? FIRST_CONDITION_SLOT
					       : VALUE_SLOTS;

	while (slot < end && typed->options[slot] &&
	       !value_options_are_alike(typed->options[slot], option))
		slot++;
	return slot < end ? slot : VALUE_SLOTS;
}

static char *describe_conflict(const struct typed_values *typed, const struct value_option *option)
{
	if (option->use == USE_KEY)
		return alloc_printf(
			"it has --key '%s' already, and a function has one key; keep the "
			"other value with --show",
			typed->key);
	if (option->use == USE_SHOW)
		return alloc_printf("a function shows at most %d values; leave one out", MAX_SHOWN);
	return alloc_printf("a function has at most %d conditions; leave one out", MAX_CONDITIONS);
}

static void compile_at(const struct value_place *place, const struct value_option *option,
		       bool suggests, struct compiled *compiled)
{
	value_compile(place, option, suggests, compiled);
	if (place->kind != PLACE_FUNCTION)
		compiled->condition.reader.at_return = place->is_end;
}

/* A span's `retval` is that of its end, if that is a return. All else is read at its start. */
static void compile_everywhere(const struct value_place *places, size_t count,
			       const struct value_option *option, bool suggests,
			       struct compiled *compiled)
{
	const struct value_place *last = &places[count - 1];
	bool is_at_end = option->expression.root == ROOT_RETURN_VALUE && last->is_end &&
			 last->kind == PLACE_RETURN;
	struct value_reader *reader = &compiled->condition.reader;
	size_t i = 0;

	while (places[i].is_end != is_at_end)
		i++;
	compile_at(&places[i], option, suggests, compiled);
	while (!compiled->problem && ++i < count && places[i].is_end == is_at_end) {
		struct compiled other;

		compile_at(&places[i], option, suggests, &other);
		compiled->problem = other.problem;
		reader->path.is_signed |= other.condition.reader.path.is_signed;
		if (!other.problem &&
		    (other.condition.reader.type == VALUE_NUMBER) != (reader->type == VALUE_NUMBER))
			compiled->problem = alloc_string("it is a string at some points and a "
							 "number at others; name just one");
		free(other.caveat);
	}
}

static void note_slot(struct typed_values *typed, struct value_rules *rules, size_t slot,
		      const struct value_option *option)
{
	typed->options[slot] = option;
	if (option->use == USE_KEY)
		typed->key = option->text;
	else if (option->use == USE_SHOW)
		typed->shown[rules->shown_count++] = option->text;
	else
		typed->conditions[rules->condition_count++] = option->text;
}

static struct outcome *outcome_of(struct binder *binder, const struct value_option *option)
{
	return &binder->outcomes[option - binder->specs->options];
}

static uint32_t finish(struct binder *binder, const char *name, const struct value_rules *rules,
		       struct typed_values *typed)
{
	bool has_values = rules->key.type || rules->shown_count || rules->condition_count;
	uint32_t id = has_values ? intern_rules(&binder->tables, rules) : 0;

	for (size_t slot = 0; !id && slot < VALUE_SLOTS; slot++) {
		if (typed->options[slot])
			finding_add(
				&outcome_of(binder, typed->options[slot])->problem, name,
				alloc_printf("values can lie in at most %d ways in one run; name "
					     "fewer functions",
					     MAX_RULES));
	}
	if (!id)
		*typed = (struct typed_values){ 0 };
	return id;
}

uint32_t binder_bind(struct binder *binder, const char *name, const struct option_set *options,
		     const struct value_place *places, size_t place_count,
		     struct typed_values *typed)
{
	const struct specs *specs = binder->specs;
	struct value_rules rules;

	memset(&rules, 0, sizeof(rules));
	*typed = (struct typed_values){ 0 };
	for (size_t i = 0; i < specs->option_count; i++) {
		if (!option_set_has(options, i) && !option_set_has(&specs->common_options, i))
			continue;

		const struct value_option *option = &specs->options[i];
		struct outcome *outcome = &binder->outcomes[i];
		size_t slot = find_slot(typed, option);
		struct compiled compiled;

		if (option->expression.root == ROOT_NAME && !debug_info_exists(places->image))
			image_download(places->image, specs->download_timeout_ns);
		compile_everywhere(places, place_count, option, !outcome->problem.count, &compiled);
		if (compiled.problem) {
			finding_add(&outcome->problem, name, compiled.problem);
			free(compiled.caveat);
			continue;
		}
		finding_add(&outcome->caveat, name, compiled.caveat);
		outcome->is_taken = true;
		if (slot == VALUE_SLOTS) {
			finding_add(&outcome->conflict, name, describe_conflict(typed, option));
		} else if (!typed->options[slot]) {
			fill_slot(binder, &rules, slot, option, &compiled.condition);
			note_slot(typed, &rules, slot, option);
		}
	}
	return finish(binder, name, &rules, typed);
}

uint32_t binder_bind_point(struct binder *binder, const struct value_place *place,
			   const struct typed_values *typed, uint32_t rules)
{
	struct value_rules own;
	bool has_all = true;

	memcpy(&own, &binder->tables.rules[rules - 1], sizeof(own));
	for (size_t slot = 0; has_all && slot < VALUE_SLOTS; slot++) {
		const struct value_reader *first = reader_in(&own, slot);
		struct compiled compiled;

		if (!typed->options[slot] || first->at_return != place->is_end)
			continue;
		compile_at(place, typed->options[slot], false, &compiled);
		has_all = !compiled.problem && (compiled.condition.reader.type == VALUE_NUMBER) ==
						       (first->type == VALUE_NUMBER);
		fill_slot(binder, &own, slot, typed->options[slot], &compiled.condition);
		free(compiled.problem);
		free(compiled.caveat);
	}
	return has_all ? intern_rules(&binder->tables, &own) : 0;
}

static void reader_needs(const struct value_reader *reader, unsigned machine,
			 struct value_needs *needs)
{
	if (!reader->type)
		return;
	needs->reads_memory[reader->at_return != 0] |=
		reader->path.load_count || reader->type != VALUE_NUMBER;
	if (reader->at_return)
		needs->reads_return_value = true;
	else
		needs->entry_registers |= path_registers(&reader->path, machine) |
					  path_registers(&reader->length, machine);
}

struct value_needs value_rules_need(const struct value_rules *rules, unsigned machine)
{
	struct value_needs needs = { 0 };

	reader_needs(&rules->key, machine, &needs);
	for (size_t i = 0; i < rules->shown_count; i++)
		reader_needs(&rules->shown[i], machine, &needs);
	for (size_t i = 0; i < rules->condition_count; i++)
		reader_needs(&rules->conditions[i].reader, machine, &needs);
	return needs;
}

/* "--key 'n' VERB a, b and c CONSEQUENCE: for a, TEXT". */
static void report(const struct finding *finding, const struct value_option *option,
		   const char *verb, const char *consequence, struct notes *messages)
{
	size_t shown = finding->count < NAMES_SHOWN ? finding->count : NAMES_SHOWN;
	char *names[NAMES_SHOWN];

	if (!shown)
		return;
	for (size_t i = 0; i < shown; i++)
		names[i] = alloc_string(finding->names[i]);

	char *list = phrase_names(names, shown, finding->count, "and");
	char *example =
		shown > 1 ? alloc_printf("as for %s, ", brief_name(finding->names[0]).text) : NULL;

	notes_add(messages, "%s '%s' %s %s%s: %s%s", value_option_name(option), option->text, verb,
		  list, consequence, example ? example : "", finding->text);
	free(example);
	free(list);
}

void binder_check(const struct binder *binder, bool can_wait, struct notes *errors)
{
	for (size_t i = 0; i < binder->specs->option_count; i++) {
		const struct value_option *option = &binder->specs->options[i];
		const struct outcome *outcome = &binder->outcomes[i];

		report(&outcome->conflict, option, "is too much for", "", errors);
		if (!outcome->is_taken && !(can_wait && specs_await_owner(binder->specs, i)))
			report(&outcome->problem, option, "cannot be read in", "", errors);
	}
}

void binder_explain(const struct binder *binder, struct notes *warnings)
{
	static const char *const consequences[] = {
		[USE_KEY] = ", where calls are counted without it",
		[USE_WHERE] = ", where it leaves no call out",
		[USE_SHOW] = ", where slow calls are kept without it",
	};

	for (size_t i = 0; i < binder->specs->option_count; i++) {
		const struct value_option *option = &binder->specs->options[i];
		const struct outcome *outcome = &binder->outcomes[i];

		report(&outcome->conflict, option, "is too much for", consequences[option->use],
		       warnings);
		report(&outcome->problem, option, "cannot be read in", consequences[option->use],
		       warnings);
		report(&outcome->caveat, option, "may mislead in", "", warnings);
	}
}
