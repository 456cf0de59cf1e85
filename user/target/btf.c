#include "target/btf.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/lookup.h"
#include "core/system.h"

struct copying {
	const struct btf *kernel;
	struct btf *subset;
	uint32_t *copies; /* by the kernel's id; 0 until there is one */
};

/* With all that it holds by value. Pointers lead nowhere: libbpf takes any for any other. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as structs are nested
static uint32_t copy_type(struct copying *copying, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(copying->kernel, id);

	if (btf_is_typedef(type) || btf_is_mod(type))
		return copy_type(copying, type->type);
	if (!id || copying->copies[id])
		return copying->copies[id];
	int added = btf_is_ptr(type) ? btf__add_ptr(copying->subset, 0)
				     : btf__add_type(copying->subset, copying->kernel, type);

	if (added < 0)
		alloc_fail();
	/* Each addition may move the copy. */
	for (uint16_t i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
		uint32_t member = copy_type(copying, btf_members(type)[i].type);

		btf_members(btf__type_by_id(copying->subset, added))[i].type = member;
	}
	if (btf_is_array(type)) {
		struct btf_array array = { copy_type(copying, btf_array(type)->type),
					   copy_type(copying, btf_array(type)->index_type),
					   btf_array(type)->nelems };

		*btf_array(btf__type_by_id(copying->subset, added)) = array;
	}
	return copying->copies[id] = (uint32_t)added;
}

static const char *struct_name(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	return btf_is_struct(type) && type->name_off ? btf__name_by_offset(btf, type->name_off)
						     : NULL;
}

/* A struct named "x___y" is another layout of x. */
int btf_subset_fill(const struct btf_subset *subset, const struct btf *kernel,
		    const struct bpf_object *object)
{
	const struct btf *own = bpf_object__btf(object);
	struct copying copying = { kernel, btf__new_empty(),
				   alloc_zeroed(btf__type_cnt(kernel), sizeof(uint32_t)) };
	struct name_index wanted = { 0 };
	uint32_t size = 0;

	if (!copying.subset)
		alloc_fail();
	for (uint32_t id = 1; id < btf__type_cnt(own); id++) {
		const char *name = struct_name(own, id);

		if (!name)
			continue;
		const char *end = strstr(name, "___") ?: name + strlen(name);

		name_index_add(&wanted, alloc_printf("%.*s", (int)(end - name), name));
	}
	for (uint32_t id = 1; id < btf__type_cnt(kernel); id++) {
		const char *name = struct_name(kernel, id);

		if (name && name_index_find(&wanted, name) != LOOKUP_NONE)
			copy_type(&copying, id);
	}
	const void *bytes = btf__raw_data(copying.subset, &size);
	int error = write(subset->fd, bytes, size) == (ssize_t)size ? 0 : -EIO;

	for (size_t i = 0; i < wanted.count; i++)
		free((char *)wanted.names[i]);
	name_index_free(&wanted);
	free(copying.copies);
	btf__free(copying.subset);
	return error;
}

__attribute__((format(printf, 2, 0))) static int print_libbpf(enum libbpf_print_level level,
							      const char *format, va_list args)
{
	if (level != LIBBPF_DEBUG)
		log_library(format, args);
	return 0;
}

void btf_subset_open(struct btf_subset *subset)
{
	libbpf_set_print(print_libbpf);
	memset(subset, 0, sizeof(*subset));
	subset->fd = memfd_create("btf", MFD_CLOEXEC);
	subset->options.sz = sizeof(subset->options);
	subset->options.btf_custom_path = subset->path = descriptor_path(subset->fd);
}

void btf_subset_close(struct btf_subset *subset)
{
	close(subset->fd);
	free(subset->path);
}
