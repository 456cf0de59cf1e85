#include "target/links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/perf_refusal.h"
#include "core/system.h"

#define UPROBE_MULTI_RETURN 1
#define UPROBE_PMU_RETURN 1           /* the bit that its format/retprobe names */
#define UPROBE_PMU_SEMAPHORE_SHIFT 32 /* likewise for format/ref_ctr_offset */
#define ENOTSUPP 524

/* BPF_LINK_CREATE's attribute for uprobe_multi, for which libbpf has no wrapper before 1.3. */
struct multi_attribute {
	uint32_t program_fd, target_fd, attach_type, link_flags;
	uint64_t path, offsets, reference_counter_offsets, cookies;
	uint32_t count, flags;
	int32_t pid;
	uint32_t padding;
};

static int create_multi(const struct link_request *request, const char *path, int pid)
{
	struct multi_attribute attribute = {
		.program_fd = request->program_fd,
		.attach_type = request->attach_type,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)request->file_offsets,
		.reference_counter_offsets = (uintptr_t)request->semaphore_offsets,
		.cookies = (uintptr_t)request->cookies,
		.count = (uint32_t)request->count,
		.flags = request->at_return ? UPROBE_MULTI_RETURN : 0,
		.pid = pid,
	};
	long fd = syscall(SYS_bpf, BPF_LINK_CREATE, &attribute, sizeof(attribute));

	return fd < 0 ? -errno : (int)fd;
}

int link_try_multi(int program_fd, int attach_type, int pid)
{
	struct link_request request = { .program_fd = program_fd,
					.attach_type = attach_type,
					.file_offsets = &(uint64_t){ 0 },
					.count = 1 };

	return create_multi(&request, "/", pid);
}

static int create_single(const struct link_request *request, const char *path, int pid)
{
	/* Never with `inherit`: the target's fork would fail on the path's address. */
	struct perf_event_attr attribute = {
		.size = sizeof(attribute),
		.type = (uint32_t)system_number(
			system_line("", "/sys/bus/event_source/devices/uprobe/type"), 10, -1),
		.config = (request->at_return ? UPROBE_PMU_RETURN : 0) |
			  request->semaphore_offsets[0] << UPROBE_PMU_SEMAPHORE_SHIFT,
		.uprobe_path = (uintptr_t)path,
		.probe_offset = request->file_offsets[0],
	};
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = request->cookies[0]);
	int event_fd = (int)syscall(SYS_perf_event_open, &attribute, pid ? pid : -1, pid ? -1 : 0,
				    -1, PERF_FLAG_FD_CLOEXEC);

	if (event_fd < 0)
		return -errno;
	int fd = bpf_link_create(request->program_fd, event_fd, BPF_PERF_EVENT, &options);
	close(event_fd);
	return fd;
}

static bool blames_instruction(int error)
{
	return error == -ENOTSUPP || error == -EOPNOTSUPP || error == -ENOEXEC || error == -EINVAL;
}

// NOLINTNEXTLINE(misc-no-recursion): each level halves the count
static int attach_for(struct links *links, const struct link_request *request, const char *path,
		      int pid)
{
	if (request->attach_type || request->count == 1) {
		int fd = (request->attach_type ? create_multi : create_single)(request, path, pid);

		if (fd >= 0) {
			*ARRAY_APPEND(links->fds, links->count) = fd;
			links->place_count += request->count;
		}
		if (!blames_instruction(fd))
			return fd >= 0 || fd == -ESRCH ? 0 : fd;
	}
	if (request->count == 1) {
		if (request->warnings)
			notes_add(request->warnings,
				  "the kernel refused a probe at offset 0x%" PRIx64
				  " of %s, so the function there misses calls",
				  request->file_offsets[0], request->file_name);
		return 0;
	}
	/* One refused instruction fails a whole link. */
	struct link_request first = *request, second = *request;
	first.count /= 2;
	second.count -= first.count;
	second.file_offsets += first.count;
	second.cookies += first.count;
	second.semaphore_offsets += first.count;
	int error = attach_for(links, &first, path, pid);
	return error ? error : attach_for(links, &second, path, pid);
}

void link_request_add(struct link_request *request, uint64_t file_offset, uint64_t cookie)
{
	link_request_add_usdt(request, file_offset, cookie, 0);
}

void link_request_add_usdt(struct link_request *request, uint64_t file_offset, uint64_t cookie,
			   uint64_t semaphore_offset)
{
	request->semaphore_offsets = alloc_one_more(request->semaphore_offsets, request->count,
						    sizeof(semaphore_offset));
	request->semaphore_offsets[request->count] = semaphore_offset;
	request->cookies = alloc_one_more(request->cookies, request->count, sizeof(cookie));
	request->cookies[request->count] = cookie;
	*ARRAY_APPEND(request->file_offsets, request->count) = file_offset;
}

static int explain(const struct link_request *request, int error)
{
	const char *refusal = request->attach_type ? NULL : perf_refusal(error, PERF_NEED_UPROBE);

	if (refusal)
		return log_error(-error, "cannot set probes in %s: %s", request->file_name,
				 refusal);
	return log_error(-error, "cannot set probes in %s: %s; %s", request->file_name,
			 strerror(-error),
			 error == -EMFILE ? "raise `ulimit -n`, or measure fewer functions"
					  : "`pmbpf doctor` checks the machine");
}

int links_attach(struct links *links, struct link_request *request)
{
	const struct filter *filter = &request->filter;
	char *path = descriptor_path(request->file_fd);
	int error = 0;

	for (size_t i = 0; !error && request->count && (!i || i < filter->count); i++)
		error = attach_for(links, request, path, filter->count ? filter->pids[i] : 0);
	free(path);
	free(request->file_offsets);
	free(request->cookies);
	free(request->semaphore_offsets);
	request->file_offsets = request->cookies = request->semaphore_offsets = NULL;
	request->count = 0;
	return error ? explain(request, error) : 0;
}

void links_move(struct links *to, struct links *from)
{
	for (size_t i = 0; i < from->count; i++)
		*ARRAY_APPEND(to->fds, to->count) = from->fds[i];
	to->place_count += from->place_count;
	free(from->fds);
	*from = (struct links){ 0 };
}
