#include "symbols/dwarf/functions.h"

#include <stdlib.h>

#include "core/alloc.h"
#include "symbols/dwarf/units.h"

#define MAX_SCOPE_DEPTH 1024
#define NO_SCOPE UINT32_MAX

/* Only those that hold a function or a type are kept. */
struct scope {
	uint64_t offset, end;
	uint32_t outer;
	uint16_t depth;
	bool has_members;
};

struct unit_index {
	struct dwarf_function *functions;
	size_t function_count;
	struct ranges ranges; /* the items are the offsets of functions */
	struct scope *scopes; /* by offset */
	size_t scope_count;
	struct map bodies;
	bool has_types;
};

struct body {
	struct key key; /* the function's offset */
	struct inlined_call *calls;
	struct ranges ranges; /* the items are indexes of calls */
};

static bool is_scope(unsigned tag)
{
	return tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
	       tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
	       tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type;
}

static bool shows_types(const struct die *die)
{
	return die->tag == DW_TAG_formal_parameter ||
	       (die->tag == DW_TAG_subprogram && die_attribute(die, DW_AT_type).form);
}

static void add_function(struct unit_index *index, const struct die *die)
{
	size_t first = index->ranges.count;

	die_add_ranges(die, &index->ranges, die->offset);
	if (index->ranges.count > first)
		*ARRAY_APPEND(index->functions, index->function_count) =
			(struct dwarf_function){ die->offset, index->ranges.items[first].start };
}

/* Ends the scopes that an entry at that depth is not in. Returns the one that it is in. */
static uint32_t leave_scopes(struct unit_index *index, uint32_t open, unsigned depth,
			     uint64_t offset)
{
	while (open != NO_SCOPE && index->scopes[open].depth >= depth) {
		struct scope *scope = &index->scopes[open];

		scope->end = offset;
		index->scope_count -= !scope->has_members;
		open = scope->outer;
	}
	return open;
}

static void walk_unit(struct unit *unit, struct unit_index *index)
{
	uint32_t open = NO_SCOPE;
	struct die die;

	if (!die_at(unit, unit->root_offset, &die))
		return;
	while (die_next(&die)) {
		open = leave_scopes(index, open, die.depth, die.offset);
		index->has_types = index->has_types || shows_types(&die);
		if (!is_scope(die.tag) && die.tag != DW_TAG_typedef)
			continue;
		if (die.tag == DW_TAG_subprogram)
			add_function(index, &die);
		if (open != NO_SCOPE)
			index->scopes[open].has_members = true;
		if (die.has_children && die.depth <= MAX_SCOPE_DEPTH) {
			*ARRAY_APPEND(index->scopes, index->scope_count) = (struct scope){
				.offset = die.offset, .outer = open, .depth = die.depth
			};
			open = index->scope_count - 1;
		}
	}
	leave_scopes(index, open, 0, unit->end);
}

static struct unit_index *index_of(struct unit *unit)
{
	if (!unit->index) {
		unit->index = alloc_zeroed(1, sizeof(*unit->index));
		walk_unit(unit, unit->index);
	}
	return unit->index;
}

void unit_forget_index(struct unit *unit)
{
	struct unit_index *index = unit->index;

	if (!index)
		return;
	for (size_t i = 0; i < index->bodies.count; i++) {
		struct body *body = index->bodies.items[i];

		free(body->calls);
		free(body->ranges.items);
	}
	map_free(&index->bodies);
	free(index->functions);
	free(index->ranges.items);
	free(index->scopes);
	free(index);
	unit->index = NULL;
}

const struct dwarf_function *unit_functions(struct unit *unit, size_t *count)
{
	const struct unit_index *index = index_of(unit);

	*count = index->function_count;
	return index->functions;
}

bool unit_function_at(struct unit *unit, uint64_t vaddr, struct die *function)
{
	uint64_t offset;

	return ranges_find(&index_of(unit)->ranges, vaddr, &offset) &&
	       die_at(unit, offset, function);
}

bool unit_has_types(struct unit *unit)
{
	return index_of(unit)->has_types;
}

struct inlined_call *function_calls(const struct die *function, size_t *count)
{
	struct inlined_call *calls = NULL;
	unsigned *depths = NULL, nested_function_depth = 0;
	size_t depth_count = 0;
	uint32_t open = NO_CALLER;

	*count = 0;
	for (struct die die = *function; die_next(&die);) {
		if (nested_function_depth && die.depth > nested_function_depth)
			continue;
		nested_function_depth = die.tag == DW_TAG_subprogram ? die.depth : 0;
		while (open != NO_CALLER && depths[open] >= die.depth)
			open = calls[open].caller;
		if (die.tag != DW_TAG_inlined_subroutine)
			continue;
		*ARRAY_APPEND(depths, depth_count) = die.depth;
		*ARRAY_APPEND(calls, *count) = (struct inlined_call){ die.offset, open };
		open = *count - 1;
	}
	free(depths);
	return calls;
}

static struct body *body_of(const struct die *function)
{
	struct map *bodies = &index_of(function->unit)->bodies;
	struct key key = { function->offset, 0 };
	struct body *body = map_find(bodies, key);
	struct die call;
	size_t count;

	if (body)
		return body;
	body = map_add(bodies, key, sizeof(*body));
	body->calls = function_calls(function, &count);
	/* Backwards, so that a call wins over its callers. */
	for (size_t i = count; i-- > 0;) {
		if (die_at(function->unit, body->calls[i].offset, &call))
			die_add_ranges(&call, &body->ranges, i);
	}
	return body;
}

uint32_t function_call_at(const struct die *function, uint64_t vaddr,
			  const struct inlined_call **calls)
{
	struct body *body = body_of(function);
	uint64_t index;

	*calls = body->calls;
	return ranges_find(&body->ranges, vaddr, &index) ? index : NO_CALLER;
}

bool call_is_rejoined_part(const struct die *call, const struct die *caller)
{
	if (die_attribute(call, DW_AT_call_line).value !=
		    die_inherited(call, DW_AT_decl_line).value ||
	    die_attribute(call, DW_AT_call_column).value !=
		    die_inherited(call, DW_AT_decl_column).value)
		return false;

	struct die inner = die_declaration(call), outer = die_declaration(caller);

	return inner.unit == outer.unit && inner.offset == outer.offset;
}

static uint32_t scope_around(const struct unit_index *index, uint64_t offset)
{
	size_t before = ADDRESS_FLOOR(index->scopes, index->scope_count, offset - 1);
	uint32_t at = before == LOOKUP_NONE ? NO_SCOPE : before;

	while (at != NO_SCOPE && index->scopes[at].end <= offset)
		at = index->scopes[at].outer;
	return at;
}

bool die_scope(const struct die *die, struct die *scope)
{
	const struct unit_index *index = index_of(die->unit);
	uint32_t at = scope_around(index, die->offset);

	return at != NO_SCOPE && die_at(die->unit, index->scopes[at].offset, scope);
}

uint64_t *scope_siblings(const struct die *scope, size_t *count)
{
	const struct unit_index *index = index_of(scope->unit);
	uint32_t outer = scope_around(index, scope->offset);
	uint64_t end = outer == NO_SCOPE ? scope->unit->end : index->scopes[outer].end;
	uint64_t *offsets = NULL;

	*count = 0;
	for (size_t i = outer == NO_SCOPE ? 0 : outer + 1;
	     i < index->scope_count && index->scopes[i].offset < end &&
	     dwarf_spend(scope->unit->file->dwarf, 1);
	     i++) {
		if (index->scopes[i].outer == outer)
			*ARRAY_APPEND(offsets, *count) = index->scopes[i].offset;
	}
	return offsets;
}
