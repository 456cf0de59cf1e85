/*
 * Loading a BPF object quickly. To find where a field lies, libbpf searches all of the kernel's
 * types once for each struct, which takes longer than the verifier does. So it is given only those
 * in use.
 */
#pragma once

#include <bpf/btf.h>
#include <bpf/libbpf.h>

/* Open the skeleton with `options`. */
struct btf_subset {
	struct bpf_object_open_opts options;
	int fd;
	char *path;
};

/* From then on, libbpf's messages are shown only with -v. */
void btf_subset_open(struct btf_subset *subset);
/* Fills it for an open object. Returns a negative errno, and logs nothing. */
int btf_subset_fill(const struct btf_subset *subset, const struct btf *kernel,
		    const struct bpf_object *object);
void btf_subset_close(struct btf_subset *subset);
