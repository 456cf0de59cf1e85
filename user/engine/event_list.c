#include "engine/event_list.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <perfmon/pfmlib.h>

#include "core/alloc.h"
#include "core/log.h"
#include "maps.h"

/* pfm_perf_encode_arg_t. Its header brings a second perf_event.h, which clashes with the kernel's.
 */
struct named_encoding {
	struct perf_event_attr *attribute;
	char **full_name;
	size_t size;
	int index, cpu, flags, padding;
};

static bool encode_named(const char *name, struct perf_event_attr *attribute)
{
	struct named_encoding encoding = { .attribute = attribute, .size = sizeof(encoding) };

	return pfm_initialize() == PFM_SUCCESS &&
	       pfm_get_os_event_encoding(name, PFM_PLM3, PFM_OS_PERF_EVENT, &encoding) ==
		       PFM_SUCCESS;
}

static bool encode_raw(const char *name, struct perf_event_attr *attribute)
{
	char *end;

	if (name[0] != 'r' || !isxdigit((unsigned char)name[1]) || strlen(name) > 17)
		return false;
	attribute->type = PERF_TYPE_RAW;
	attribute->config = strtoull(name + 1, &end, 16);
	return !*end;
}

/* Cuts `:u`, `:k` or `:uk` off the name, and returns it without the colon. */
static const char *cut_modes(char *name)
{
	char *colon = strrchr(name, ':');

	if (!colon || !colon[1] || strlen(colon + 1) > 2 || colon[1 + strspn(colon + 1, "uk")])
		return NULL;
	*colon = '\0';
	return colon + 1;
}

static int encode(char *name, struct event *event)
{
	const char *modes = cut_modes(name);
	struct perf_event_attr *attribute = &event->attribute;
	bool counts_guests = false;

	attribute->size = sizeof(*attribute);
	event->kind = event_kind_find(name);
	if (event->kind && event->kind->source == EVENT_HARDWARE) {
		attribute->type = PERF_TYPE_HARDWARE;
		attribute->config = event->kind->config;
	} else if (event->kind && modes) {
		return log_error(
			EINVAL,
			"%s counts in every mode: leave out ':%s', which is for hardware events",
			name, modes);
	} else if (!event->kind && !encode_raw(name, attribute)) {
		if (!encode_named(name, attribute))
			return log_error(
				EINVAL, "unknown event '%s'; `pmbpf list --events` shows the names",
				name);
		counts_guests = !attribute->exclude_guest; /* libpfm4's :mg */
	}
	if (!event->kind || event->kind->source == EVENT_HARDWARE) {
		/* The kernel counts its software events from the inside. */
		bool counts_inside = attribute->type == PERF_TYPE_SOFTWARE && !modes;

		attribute->exclude_user = modes && !strchr(modes, 'u');
		attribute->exclude_kernel = !counts_inside && (!modes || !strchr(modes, 'k'));
		attribute->exclude_hv = !counts_inside && !counts_guests;
	}
	event->name = alloc_printf("%s%s%s", event->kind ? event->kind->name : name,
				   modes ? ":" : "", modes ? modes : "");
	return 0;
}

static int add_one(struct event_list *list, const char *typed)
{
	struct event event = { 0 };
	char *name = alloc_string(typed);
	int error = encode(name, &event);

	free(name);
	if (!event.name)
		return error;
	for (size_t i = 0; i < list->count; i++) {
		if (strcmp(list->events[i].name, event.name) == 0) {
			free(event.name);
			return 0;
		}
	}
	*ARRAY_APPEND(list->events, list->count) = event;
	if (list->count > MAX_SLOTS)
		return log_error(E2BIG, "too many events: one run takes %d besides the three times",
				 MAX_SLOTS - SLOT_FIRST_COUNTER);
	return 0;
}

static int add_kinds(struct event_list *list, bool only_times)
{
	size_t count;
	const struct event_kind *kinds = event_kinds(&count);
	int error = 0;

	for (size_t i = 0; !error && i < count; i++) {
		if (!only_times || kinds[i].source == EVENT_TIME)
			error = add_one(list, kinds[i].name);
	}
	return error;
}

int event_list_add(struct event_list *list, const char *names)
{
	char *copy = alloc_string(names ? names : DEFAULT_EVENTS "," FALLBACK_EVENT), *rest;
	char *name = strtok_r(copy, ", \t", &rest);
	int error =
		name ? add_kinds(list, true)
		     : log_error(EINVAL, "the list of events is empty; try -e cycles,page-faults");

	for (; !error && name; name = strtok_r(NULL, ", \t", &rest))
		error = strcmp(name, "all") == 0 ? add_kinds(list, false) : add_one(list, name);
	if (!error && !names)
		list->events[list->count - 1].is_fallback = true;
	list->are_defaults = !names;
	free(copy);
	return error;
}

void event_list_free(struct event_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		free(list->events[i].name);
		free(list->events[i].reason);
	}
	free(list->events);
	*list = (struct event_list){ 0 };
}

bool event_is_counter(const struct event *event)
{
	return !event->kind || event->kind->source == EVENT_HARDWARE ||
	       event->kind->source == EVENT_TSC;
}

bool event_counts_in_user_mode(const struct event *event, enum perf_hw_id id)
{
	return event->kind && event->kind->source == EVENT_HARDWARE && event->kind->config == id &&
	       !event->attribute.exclude_user;
}

bool event_list_counts_faults(const struct event_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		if (strcasestr(list->events[i].name, "fault"))
			return true;
	}
	return false;
}

/* An event with no default unit mask is only complete with one. */
static void visit_named(const pfm_event_info_t *info, named_visitor *visit, void *context)
{
	struct perf_event_attr attribute = { .size = sizeof(attribute) };

	if (encode_named(info->name, &attribute)) {
		visit(context, info->name, info->desc);
		return;
	}
	for (int i = 0; i < info->nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };

		if (pfm_get_event_attr_info(info->idx, i, PFM_OS_PERF_EVENT, &mask) !=
			    PFM_SUCCESS ||
		    mask.type != PFM_ATTR_UMASK)
			continue;
		char *name = alloc_printf("%s:%s", info->name, mask.name);
		if (encode_named(name, &attribute))
			visit(context, name, mask.desc);
		free(name);
	}
}

void event_list_named(named_visitor *visit, void *context)
{
	if (pfm_initialize() != PFM_SUCCESS)
		return;
	for (pfm_pmu_t pmu = PFM_PMU_NONE; pmu < PFM_PMU_MAX; pmu++) {
		pfm_pmu_info_t unit = { .size = sizeof(unit) };

		if (pfm_get_pmu_info(pmu, &unit) != PFM_SUCCESS || !unit.is_present ||
		    unit.type != PFM_PMU_TYPE_CORE)
			continue;
		for (int i = unit.first_event; i != -1; i = pfm_get_event_next(i)) {
			pfm_event_info_t info = { .size = sizeof(info) };

			if (pfm_get_event_info(i, PFM_OS_PERF_EVENT, &info) == PFM_SUCCESS)
				visit_named(&info, visit, context);
		}
	}
}
