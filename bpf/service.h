/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Whether a thread belongs to the cgroup that is followed. Its id changes at each restart. */
#pragma once

#include "common.h"
#include "tracker_maps.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node {
	const char *name;
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	int level;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct task_struct___cgroups {
	struct css_set *cgroups;
};

#pragma clang attribute pop

struct service_search {
	const struct tracker_state *wanted;
	struct cgroup *cgroup;
	const char *name;
	bool is_same;
};

static long find_child_of_parent(__u32 turn, struct service_search *search)
{
	struct cgroup *cgroup = search->cgroup,
		      *parent = BPF_CORE_READ(cgroup, self.parent, cgroup);

	search->cgroup = parent;
	if (BPF_CORE_READ(parent, kn, id) != search->wanted->service_parent_id)
		return 0;
	search->name = BPF_CORE_READ(cgroup, kn, name);
	return 1;
}

static long compare_name(__u32 at, struct service_search *search)
{
	char letter = 0;

	bpf_probe_read_kernel(&letter, sizeof(letter), search->name + at);
	search->is_same = letter == search->wanted->service_name[at % CGROUP_NAME_SIZE];
	return !search->is_same || !letter;
}

static __always_inline struct cgroup *cgroup_of(struct task_struct *task)
{
	return BPF_CORE_READ((struct task_struct___cgroups *)task, cgroups, dfl_cgrp);
}

static __always_inline bool is_in_service(const struct tracker_state *wanted, struct cgroup *cgroup)
{
	struct service_search search = { .wanted = wanted, .cgroup = cgroup };

	if (wanted->service_parent_id)
		bpf_loop(BPF_CORE_READ(cgroup, level), find_child_of_parent, &search, 0);
	if (search.name)
		bpf_loop(CGROUP_NAME_SIZE, compare_name, &search, 0);
	return search.is_same;
}
