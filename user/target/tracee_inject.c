#include "target/tracee_inject.h"

#include <elf.h>
#include <linux/ptrace.h>
#include <linux/rseq.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/alloc.h"
#include "target/tracee_calls.h"
#include "target/tracee_cpu.h"
#include "target/tracee_places.h"
#include "target/tracee_thread.h"

_Static_assert(MAX_STUB_BYTES <= WORKSPACE_CODE_BYTES, "a stub fits a workspace");

/* The start of a workspace's data. The kernel itself enters the descriptors that the stub closes.
 */
struct mailbox {
	struct msghdr message;
	struct sockaddr_un names[2];
	_Alignas(struct cmsghdr) char control[sizeof(struct cmsghdr)];
	int files[MAX_GIVEN_FILES], sockets[2];
};

#define DESCRIPTORS (MAX_GIVEN_FILES + 2)

struct injection {
	struct tracee *tracee;
	struct thread *thread;
	uint64_t mailbox; /* 0 without a workspace */
	bool has_descriptors;
	uint8_t covered[MAX_STUB_BYTES]; /* by the stub */
	struct detour detour;
};

/* The kernel would abort it on the way back, but will no longer see that the thread was in it. */
static void abort_restartable_sequence(const struct tracee *tracee, struct thread *thread)
{
	struct ptrace_rseq_configuration rseq = { 0 };
	struct rseq_cs section = { 0 };
	uint64_t address = 0;

	thread_request(thread, PTRACE_GET_RSEQ_CONFIGURATION, sizeof(rseq), (uintptr_t)&rseq);
	if (rseq.rseq_abi_pointer)
		tracee_read_some(tracee, rseq.rseq_abi_pointer + offsetof(struct rseq, rseq_cs),
				 &address, sizeof(address));
	if (address)
		tracee_read_some(tracee, address, &section, sizeof(section));
	if (cpu_pc(&thread->regs) - section.start_ip < section.post_commit_offset)
		cpu_set_pc(&thread->regs, section.abort_ip);
}

/* The kernel's workers for io_uring are threads too, with no registers to speak of. */
static int choose_thread(struct injection *injection)
{
	struct tracee *tracee = injection->tracee;
	int error = TRACEE_UNSETTLED;

	for (size_t i = 0; i < tracee->thread_count; i++) {
		struct thread *thread = injection->thread = &tracee->threads[i];

		if (thread->state != THREAD_STOPPED || thread->is_guest || !cpu_pc(&thread->regs))
			continue;
		if (thread_suspend_seccomp(thread) && seccomp_is_foreign(thread->id)) {
			error = TRACEE_FILTERED;
			continue;
		}
		injection->detour = (struct detour){ 0 };
		if (!cpu_prepare_detour(tracee, thread, &injection->detour))
			return 0;
		if (thread->state != THREAD_STOPPED)
			return TRACEE_UNSETTLED;
	}
	return error;
}

/* After its one loaded segment come section headers, which only debuggers read, and padding. */
static int borrow(struct injection *injection, const struct address_space *space)
{
	struct detour *detour = &injection->detour;
	const struct area *vdso = NULL, *stack;
	struct address_space now;
	struct {
		Elf64_Ehdr file;
		Elf64_Phdr first;
	} headers;

	for (size_t i = 0; i < space->count; i++)
		vdso = space->areas[i].is_vdso ? &space->areas[i] : vdso;
	if (!vdso)
		return TRACEE_NO_VDSO;
	if (tracee_read(injection->tracee, vdso->start, &headers, sizeof(headers)) ||
	    memcmp(headers.file.e_ident, ELFMAG, SELFMAG) != 0)
		return TRACEE_UNSETTLED;
	detour->stub_address = vdso->end - MAX_STUB_BYTES;
	if (headers.file.e_phoff != sizeof(headers.file) || headers.first.p_type != PT_LOAD ||
	    headers.first.p_memsz > detour->stub_address - vdso->start)
		return TRACEE_NO_VDSO;
	if (!CPU_STUB_HAS_DATA)
		return 0;
	/* A write there makes the stack grow, so no one has used it. */
	int error = address_space_read_areas(injection->tracee->id, &now);

	stack = address_space_stack(&now);
	detour->data_address = stack ? stack->start - MAX_STUB_DATA_BYTES : 0;
	address_space_free(&now);
	return error ?: detour->data_address ? 0 : TRACEE_NO_ROOM;
}

static int occupy(struct injection *injection, const struct workspace *workspace)
{
	struct detour *detour = &injection->detour;
	int none[DESCRIPTORS];

	injection->mailbox = workspace->data;
	detour->stub_address = workspace->code;
	detour->data_address = workspace->data + WORKSPACE_DATA_BYTES - MAX_STUB_DATA_BYTES;
	detour->descriptors_address = workspace->data + offsetof(struct mailbox, files);
	detour->descriptor_count = DESCRIPTORS;
	memset(none, -1, sizeof(none));
	return thread_write(injection->tracee, detour->descriptors_address, none, sizeof(none));
}

static int set_blocked(const struct thread *thread, uint64_t signals)
{
	return thread_request(thread, PTRACE_SETSIGMASK, sizeof(signals), (uintptr_t)&signals);
}

/* A pmbpf that died may have left a thread in the stub. */
static bool borrowed_stub_is_in_use(struct injection *injection, const struct address_space *space)
{
	struct places places = places_find(injection->tracee, space);
	bool is_in_use = places_within(&places, injection->detour.stub_address, MAX_STUB_BYTES);

	free(places.items);
	return is_in_use;
}

static int write_stub(struct injection *injection)
{
	struct tracee *tracee = injection->tracee;
	struct thread *thread = injection->thread;
	struct detour *detour = &injection->detour;

	abort_restartable_sequence(tracee, thread);
	detour->home = thread->regs;
	int error = thread_request(thread, PTRACE_GETSIGMASK, sizeof(detour->blocked_signals),
				   (uintptr_t)&detour->blocked_signals);

	error = error ?: cpu_write_stub(thread, detour);
	error = error
			?: tracee_read(tracee, detour->stub_address, injection->covered,
				       detour->stub_size);
	error = error
			?: thread_write(tracee, detour->data_address, detour->data,
					detour->data_size);
	return error ?: thread_write(tracee, detour->stub_address, detour->stub, detour->stub_size);
}

static int enter_stub(struct injection *injection, const struct system_call *call)
{
	injection->thread->regs = cpu_enter_stub(&injection->detour, call);
	return thread_set_regs(injection->thread);
}

int injection_begin(struct tracee *tracee, const struct address_space *space,
		    const struct workspace *workspace, struct injection **result)
{
	struct injection *injection = alloc_zeroed(1, sizeof(*injection));

	injection->tracee = tracee;
	int error = choose_thread(injection);

	if (!error)
		error = workspace ? occupy(injection, workspace) : borrow(injection, space);
	if (!error && !workspace && borrowed_stub_is_in_use(injection, space))
		error = TRACEE_UNSETTLED;
	error = error ?: write_stub(injection);
	error = error ?: enter_stub(injection, NULL);
	error = error ?: set_blocked(injection->thread, UINT64_MAX);
	*result = error ? NULL : injection;
	if (error)
		free(injection);
	return error;
}

/* Through the entry and the exit of the stub's next call. */
static int64_t run_call(struct injection *injection)
{
	for (int stops = 0, signal = 0; stops < 2;) {
		struct stop stop = thread_step(injection->tracee, injection->thread, signal);

		signal = stop.signal;
		stops += stop.kind == STOP_CALL;
		if (stop.kind == STOP_GONE)
			return TRACEE_ENDED;
		if (stop.kind == STOP_NOT_YET)
			return -ETIMEDOUT;
		/* All are blocked that can be, so any other is the call's own doing. */
		if (stop.kind == STOP_SIGNAL && signal != SIGSTOP)
			return signal == SIGSYS ? TRACEE_FILTERED : -EFAULT;
	}
	return cpu_result(&injection->thread->regs);
}

int64_t injection_call(struct injection *injection, long number, const uint64_t arguments[6])
{
	struct system_call call = { .number = number };

	memcpy(call.arguments, arguments, sizeof(call.arguments));
	return enter_stub(injection, &call) ?: run_call(injection);
}

/* The stub's own code closes the descriptors, so that none is closed twice if pmbpf dies. */
static void close_descriptors(struct injection *injection)
{
	int none[DESCRIPTORS];

	if (enter_stub(injection, NULL))
		return;
	for (size_t i = 0; i < DESCRIPTORS && injection->thread->state == THREAD_STOPPED; i++)
		run_call(injection);
	memset(none, -1, sizeof(none));
	if (injection->thread->state == THREAD_STOPPED)
		thread_write(injection->tracee, injection->detour.descriptors_address, none,
			     sizeof(none));
}

int injection_end(struct injection *injection)
{
	if (!injection)
		return 0;
	struct thread *thread = injection->thread;
	struct detour *detour = &injection->detour;
	struct system_call last;

	if (injection->has_descriptors)
		close_descriptors(injection);
	if (cpu_last_call(detour, &last))
		injection_call(injection, last.number, last.arguments);
	/* With an interrupt pending, the kernel sees to the restart of a call even if pmbpf dies.
	 */
	int error = thread_request(thread, PTRACE_INTERRUPT, 0, 0);

	error = error ?: set_blocked(thread, detour->blocked_signals);
	error = error ?: cpu_end_detour(thread, detour);
	error = error ?: thread_settle(injection->tracee, thread, 0);
	error = error
			?: thread_write(injection->tracee, detour->stub_address, injection->covered,
					detour->stub_size);
	if (error && thread->state == THREAD_RUNNING)
		error = -ETIMEDOUT;
	free(injection);
	return error;
}

/* pmbpf's copy of a socket of the thread. The kernel looks in the first thread's table. */
static int take_socket(const struct injection *injection, int number)
{
	int pidfd = pidfd_open(injection->tracee->pid, 0), fd = pidfd_getfd(pidfd, number, 0);
	char *path = alloc_printf("/proc/%d/fd/%d", injection->thread->id, number);
	struct stat theirs, ours;

	if (fd >= 0 && (stat(path, &theirs) || fstat(fd, &ours) || theirs.st_ino != ours.st_ino ||
			theirs.st_dev != ours.st_dev)) {
		close(fd);
		fd = -1;
	}
	free(path);
	close(pidfd);
	return fd;
}

/*
 * For where that is not allowed, as in Docker by default: a socket of pmbpf's that is connected to
 * the thread's, by abstract names. The thread's takes nothing from anyone else.
 */
static int connect_socket(struct injection *injection, int number)
{
	uint64_t names_address = injection->mailbox + offsetof(struct mailbox, names);
	struct sockaddr_un names[2] = { { AF_UNIX, "" }, { AF_UNIX, "" } };
	const socklen_t size = sizeof(*names);
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		unsigned long long secret = 0;

		if (getrandom(&secret, sizeof(secret), GRND_INSECURE) > 0)
			snprintf(names[i].sun_path + 1, sizeof(names[i].sun_path) - 1, "pmbpf-%llx",
				 secret);
	}
	if (fd < 0 || bind(fd, (struct sockaddr *)&names[0], size) ||
	    thread_write(injection->tracee, names_address, names, sizeof(names)) ||
	    INJECT(injection, SYS_connect, (uint64_t)number, names_address, size) ||
	    INJECT(injection, SYS_bind, (uint64_t)number, names_address + size, size) ||
	    connect(fd, (struct sockaddr *)&names[1], size)) {
		close(fd);
		return -1;
	}
	return fd;
}

static bool send_files(int fd, const int *files, size_t count)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(MAX_GIVEN_FILES * sizeof(int))] = { 0 };
	struct msghdr message = { .msg_control = control,
				  .msg_controllen = CMSG_SPACE(count * sizeof(int)) };
	struct cmsghdr *header = (struct cmsghdr *)control;

	*header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(count * sizeof(int)),
				    .cmsg_level = SOL_SOCKET,
				    .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(header), files, count * sizeof(int));
	return sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

static int make_sockets(struct injection *injection, int sockets[2])
{
	uint64_t address = injection->mailbox + offsetof(struct mailbox, sockets);
	int error = (int)INJECT(injection, SYS_socketpair, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0,
				address);

	injection->has_descriptors = !error;
	if (!error)
		return tracee_read(injection->tracee, address, sockets, 2 * sizeof(int));
	if (injection->thread->state != THREAD_STOPPED)
		return error;
	/* The kernel enters the numbers before it knows whether it can make the sockets. */
	thread_write(injection->tracee, address, (int[]){ -1, -1 }, 2 * sizeof(int));
	return error == -EMFILE ? error : TRACEE_UNREACHABLE;
}

int injection_give(struct injection *injection, int *fds, size_t count)
{
	struct msghdr message = {
		.msg_control = (void *)(injection->mailbox + offsetof(struct mailbox, control)),
		.msg_controllen = CMSG_LEN(count * sizeof(int)),
	};
	int sockets[2], error = make_sockets(injection, sockets);

	if (error)
		return error;
	int fd = take_socket(injection, sockets[1]);

	fd = fd < 0 ? connect_socket(injection, sockets[0]) : fd;
	bool is_sent = fd >= 0 && send_files(fd, fds, count);

	if (fd >= 0)
		close(fd);
	if (!is_sent ||
	    thread_write(injection->tracee, injection->mailbox, &message, sizeof(message)) ||
	    INJECT(injection, SYS_recvmsg, (uint64_t)sockets[0], injection->mailbox,
		   MSG_DONTWAIT | MSG_CMSG_CLOEXEC))
		return TRACEE_UNREACHABLE;
	error = tracee_read(injection->tracee, injection->detour.descriptors_address, fds,
			    count * sizeof(int));
	return error ?: fds[count - 1] < 0 ? -EMFILE : 0;
}
