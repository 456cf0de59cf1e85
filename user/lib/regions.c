/* The table of regions, which only grows. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>

#include "core/region_name.h"
#include "lib/counting.h"

struct key {
	const char *prefix, *name, *file, *module;
	struct region *label; /* NULL for one that is its own */
};

static struct region *_Atomic regions[MAX_REGIONS];
static atomic_bool ran_out;

static bool has_key(const struct region *region, const struct key *key)
{
	size_t skipped = strlen(key->prefix);

	return strncmp(region->name, key->prefix, skipped) == 0 &&
	       strcmp(region->name + skipped, key->name) == 0 &&
	       strcmp(region->file, key->file) == 0 && strcmp(region->module, key->module) == 0;
}

static size_t size_of(const struct key *key)
{
	return sizeof(struct region) + settings.last_calls * sizeof(uint64_t) +
	       strlen(key->prefix) + strlen(key->name) + strlen(key->file) + strlen(key->module) +
	       3;
}

static struct region *make_region(const struct key *key)
{
	struct region *region = map_memory(size_of(key));

	if (!region)
		return NULL;

	char *name = (char *)&region->last[settings.last_calls];
	char *file = stpcpy(stpcpy(name, key->prefix), key->name) + 1;
	char *module = stpcpy(file, key->file) + 1;

	strcpy(module, key->module);
	region->name = name;
	region->file = file;
	region->module = module;
	region->label = key->label ? key->label : region;
	return region;
}

static struct region *find_or_add(const struct key *key)
{
	struct region *made = NULL, *found = NULL;

	for (unsigned id = 0; !found && id < MAX_REGIONS; id++) {
		struct region *region = regions[id];

		if (!region) {
			made = made ? made : make_region(key);
			if (!made)
				break;
			made->id = id;
			if (atomic_compare_exchange_strong(&regions[id], &region, made))
				return made;
		}
		if (has_key(region, key))
			found = region;
	}
	if (made)
		munmap(made, size_of(key));
	if (!found)
		ran_out = true;
	return found;
}

/* Unlike dladdr(), this takes no lock. */
static const char *module_of(struct pmbpf_site_ *site)
{
	struct dl_find_object object;

	return _dl_find_object(site, &object) == 0 ? object.dlfo_link_map->l_name : "";
}

static struct region *label_of(struct pmbpf_site_ *site)
{
	if (*site->label)
		return find_or_add(&(struct key){ ":", site->label, "", "", NULL });
	return find_or_add(&(struct key){ "", region_name_of_function(site->function), site->file,
					  module_of(site), NULL });
}

static struct region *resolve(struct pmbpf_site_ *site, bool wants_label)
{
	int saved_errno = errno;
	struct region *region = label_of(site);

	if (region && !wants_label && *site->label)
		region = find_or_add(
			&(struct key){ ":", site->label, site->file, module_of(site), region });
	if (region && !wants_label)
		atomic_compare_exchange_strong(&region->line, &(long){ 0 }, site->line);
	__atomic_store_n(&site->region, region, __ATOMIC_RELEASE);
	errno = saved_errno;
	return region;
}

struct region *regions_resolve(struct pmbpf_site_ *site)
{
	return resolve(site, false);
}

struct region *regions_resolve_label(struct pmbpf_site_ *site)
{
	return resolve(site, true);
}

struct region *regions_at(unsigned id)
{
	return id < MAX_REGIONS ? regions[id] : NULL;
}

bool regions_ran_out(void)
{
	return ran_out;
}

void regions_clear_counts(void)
{
	struct region *region;

	for (unsigned id = 0; (region = regions_at(id)); id++)
		region->unrecorded = region->unmatched = region->last_count = 0;
}
