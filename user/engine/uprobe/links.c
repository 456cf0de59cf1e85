#include "engine/uprobe/links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/system.h"

#define UPROBE_MULTI_RETURN 1
#define UPROBE_PMU_RETURN 1 /* the bit that its format/retprobe names */
#define ENOTSUPP 524
#define MAX_CLOSERS 32

/* BPF_LINK_CREATE's attribute for uprobe_multi, for which libbpf has no wrapper before 1.3. */
struct multi_attribute {
	uint32_t program_fd, target_fd, attach_type, link_flags;
	uint64_t path, offsets, reference_counter_offsets, cookies;
	uint32_t count, flags;
	int32_t pid;
	uint32_t padding;
};

int link_create_multi(const struct multi_link *link)
{
	struct multi_attribute attribute = {
		.program_fd = link->program_fd,
		.attach_type = link->attach_type,
		.path = (uintptr_t)link->path,
		.offsets = (uintptr_t)link->file_offsets,
		.cookies = (uintptr_t)link->cookies,
		.count = (uint32_t)link->count,
		.flags = link->at_return ? UPROBE_MULTI_RETURN : 0,
		.pid = link->pid,
	};
	long fd = syscall(SYS_bpf, BPF_LINK_CREATE, &attribute, sizeof(attribute));

	return fd < 0 ? -errno : (int)fd;
}

static int link_create_single(const struct multi_link *link)
{
	/* Never with `inherit`: the target's fork would fail on the path's address. */
	struct perf_event_attr attribute = {
		.size = sizeof(attribute),
		.type = (uint32_t)system_number(
			system_line("", "/sys/bus/event_source/devices/uprobe/type"), 10, -1),
		.config = link->at_return ? UPROBE_PMU_RETURN : 0,
		.uprobe_path = (uintptr_t)link->path,
		.probe_offset = link->file_offsets[0],
	};
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = link->cookies[0]);
	int event_fd = (int)syscall(SYS_perf_event_open, &attribute, link->pid ? link->pid : -1,
				    link->pid ? -1 : 0, -1, PERF_FLAG_FD_CLOEXEC);

	if (event_fd < 0)
		return -errno;
	int fd = bpf_link_create(link->program_fd, event_fd, BPF_PERF_EVENT, &options);
	close(event_fd);
	return fd;
}

static bool blames_instruction(int error)
{
	return error == -ENOTSUPP || error == -EOPNOTSUPP || error == -ENOEXEC || error == -EINVAL;
}

// NOLINTNEXTLINE(misc-no-recursion): each level halves the count
int links_attach(struct links *links, const struct multi_link *link, bool *refused)
{
	if (!link->count)
		return 0;
	if (link->attach_type || link->count == 1) {
		int fd = link->attach_type ? link_create_multi(link) : link_create_single(link);

		if (fd >= 0) {
			*ARRAY_APPEND(links->fds, links->count) = fd;
			return 0;
		}
		if (!blames_instruction(fd))
			return fd;
		if (link->count == 1) {
			*refused = true;
			return 0;
		}
	}
	/* One refused instruction fails a whole link. */
	struct multi_link first = *link, second = *link;
	first.count /= 2;
	second.count -= first.count;
	second.file_offsets += first.count;
	second.cookies += first.count;
	int error = links_attach(links, &first, refused);
	return error ? error : links_attach(links, &second, refused + first.count);
}

void links_move(struct links *to, struct links *from)
{
	for (size_t i = 0; i < from->count; i++)
		*ARRAY_APPEND(to->fds, to->count) = from->fds[i];
	free(from->fds);
	*from = (struct links){ 0 };
}

struct closing {
	struct links links;
	struct turnstile *turnstile;
	atomic_size_t next;
	pthread_t threads[MAX_CLOSERS];
	size_t thread_count;
};

static void close_in_turn(struct turnstile *turnstile, int fd)
{
	pthread_mutex_lock(&turnstile->turn);
	uint64_t deadline_ns = monotonic_ns() + turnstile->patience_ns;
	while (turnstile->is_shut(turnstile->context) && monotonic_ns() < deadline_ns)
		nanosleep(&(struct timespec){ .tv_nsec = NS_PER_MS }, NULL);
	bool *is_closing = turnstile->is_closing;
	if (is_closing)
		__atomic_store_n(is_closing, true, __ATOMIC_SEQ_CST);
	close(fd);
	if (is_closing)
		__atomic_store_n(is_closing, false, __ATOMIC_SEQ_CST);
	pthread_mutex_unlock(&turnstile->turn);
}

static void *close_some(void *argument)
{
	struct closing *closing = argument;

	for (size_t i; (i = atomic_fetch_add(&closing->next, 1)) < closing->links.count;) {
		if (closing->turnstile)
			close_in_turn(closing->turnstile, closing->links.fds[i]);
		else
			close(closing->links.fds[i]);
	}
	return NULL;
}

struct closing *links_close(struct links *links, struct turnstile *turnstile)
{
	struct closing *closing = alloc_zeroed(1, sizeof(*closing));

	links_move(&closing->links, links);
	closing->turnstile = turnstile;
	/* Closes that wait at the same time share their grace periods. */
	while (closing->thread_count < closing->links.count &&
	       closing->thread_count < (turnstile ? 1 : MAX_CLOSERS) &&
	       !pthread_create(&closing->threads[closing->thread_count], NULL, close_some, closing))
		closing->thread_count++;
	return closing;
}

bool closing_wait(struct closing *closing, uint64_t timeout_ns)
{
	uint64_t deadline_ns = monotonic_ns() + timeout_ns;
	struct timespec deadline = { (time_t)(deadline_ns / NS_PER_SECOND),
				     (long)(deadline_ns % NS_PER_SECOND) };

	while (closing->thread_count &&
	       !pthread_clockjoin_np(closing->threads[closing->thread_count - 1], NULL,
				     CLOCK_MONOTONIC, &deadline))
		closing->thread_count--;
	return !closing->thread_count;
}

void closing_finish(struct closing *closing)
{
	if (!closing)
		return;
	close_some(closing);
	while (closing->thread_count)
		pthread_join(closing->threads[--closing->thread_count], NULL);
	free(closing->links.fds);
	free(closing);
}
