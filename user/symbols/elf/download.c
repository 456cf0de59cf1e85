/*
 * Gets an image's debug file from the servers in DEBUGINFOD_URLS. A child process asks, as the user
 * who ran sudo: the client can wait for minutes, and opens what paths the environment names.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/rights.h"
#include "core/signals.h"
#include "core/system.h"
#include "symbols/elf/debug_info.h"
#include "symbols/elf/debug_names.h"
#include "symbols/elf/image_parts.h"

#define ANSWER_FD (STDERR_FILENO + 1)

struct answer {
	char path[PATH_MAX], shared_path[PATH_MAX]; /* the debug file and its dwz file, or "" */
	int error;
};

struct download {
	int pidfd, answer_fd;
	size_t received_bytes;
	struct answer answer;
};

/* The client is loaded only here: it brings in some thirty libraries. */
static int fetch(struct bytes build_id, char path[PATH_MAX])
{
	void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);

	if (!library)
		return -ELIBACC;

	void *(*begin)(void) = dlsym(library, "debuginfod_begin");
	int (*find)(void *, const unsigned char *, int, char **) =
		dlsym(library, "debuginfod_find_debuginfo");
	void *client = begin && find ? begin() : NULL;
	char *found = NULL;
	int fd = client ? find(client, build_id.data, (int)build_id.size, &found) : -ELIBBAD;

	if (fd >= 0)
		snprintf(path, PATH_MAX, "%s", found);
	return fd;
}

static void fetch_both(struct bytes build_id, struct answer *answer)
{
	struct elf_file file;
	int fd = fetch(build_id, answer->path);

	answer->error = fd < 0 ? fd : 0;
	if (fd < 0 || !elf_file_open(&file, fd))
		return;

	struct bytes link = elf_file_section_bytes(&file, ".gnu_debugaltlink");
	const char *name = bytes_string(link, 0);

	if (name)
		fetch(bytes_from(link, strlen(name) + 1), answer->shared_path);
}

static _Noreturn void serve(struct bytes build_id, int answer_fd, pid_t parent)
{
	struct answer answer = { 0 };

	/* A copy of a link's descriptor would keep its probes in place. */
	dup2(answer_fd, ANSWER_FD);
	closefrom(ANSWER_FD + 1);
	/* In this order, since a change of user clears the signal. */
	if (rights_become_invoker() || prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		_exit(EXIT_FAILURE);
	fetch_both(build_id, &answer);
	_exit(write(ANSWER_FD, &answer, sizeof(answer)) < 0);
}

static struct download *download_start(struct bytes build_id)
{
	pid_t parent = getpid();
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return NULL;
	pid_t child = fork();

	if (child == 0)
		serve(build_id, ends[1], parent);
	close(ends[1]);
	if (child < 0) {
		close(ends[0]);
		return NULL;
	}
	struct download *download = alloc_zeroed(1, sizeof(*download));

	download->pidfd = pidfd_open(child, 0);
	download->answer_fd = ends[0];
	return download;
}

/* Whether it has ended. A pending signal that asks pmbpf to end cuts the wait short. */
static bool download_wait(struct download *download, uint64_t timeout_ns)
{
	struct answer *answer = &download->answer;
	struct pollfd sources[] = { { download->answer_fd, POLLIN, 0 },
				    { signals_watch_ending(), POLLIN, 0 } };
	struct timespec timeout = timespec_from_ns(timeout_ns);
	ssize_t size = 1;

	while (size > 0 && ppoll(sources, ARRAY_SIZE(sources), &timeout, NULL) > 0 &&
	       sources[0].revents) {
		size = read(download->answer_fd, (char *)answer + download->received_bytes,
			    sizeof(*answer) - download->received_bytes);
		download->received_bytes += size > 0 ? (size_t)size : 0;
	}
	close(sources[1].fd);
	if (size > 0)
		return false;
	answer->path[PATH_MAX - 1] = answer->shared_path[PATH_MAX - 1] = '\0';
	if (answer->error == -EACCES)
		log_warning("debuginfod's client cannot use its cache: %s%s", strerror(EACCES),
			    rights_advice(EACCES));
	else if (answer->error == -ELIBACC)
		log_debug("DEBUGINFOD_URLS is set, but libdebuginfod is missing");
	return true;
}

void download_close(struct download *download)
{
	siginfo_t end;

	if (!download)
		return;
	if (download->pidfd >= 0) {
		pidfd_send_signal(download->pidfd, SIGKILL, NULL, 0);
		waitid(P_PIDFD, (id_t)download->pidfd, &end, WEXITED);
		close(download->pidfd);
	}
	close(download->answer_fd);
	free(download);
}

static bool await_download(struct image *image, uint64_t timeout_ns)
{
	struct bytes build_id = elf_file_build_id(&image->file);
	struct debug_files *debug = &image->debug;

	if (!debug->download) {
		log_debug("asking %s for the debug file of %s", getenv("DEBUGINFOD_URLS"),
			  image->info.path);
		debug->download = download_start(build_id);
	}
	if (debug->download && !download_wait(debug->download, timeout_ns))
		return false;

	const struct answer *answer = debug->download ? &debug->download->answer : NULL;
	bool found = answer && *answer->path &&
		     debug_files_accept(image, open_regular_file(-1, answer->path), build_id,
					&debug->separate);

	if (found) {
		debug->fetched_shared_path =
			*answer->shared_path ? alloc_string(answer->shared_path) : NULL;
		table_forget(&image->table);
		debug_names_free(image->debug_names);
		image->debug_names = NULL;
		debug_info_free(image->debug_info);
		image->debug_info = NULL;
	}
	download_close(debug->download);
	debug->download = NULL;
	debug->is_wanted = false;
	return found;
}

bool image_download(struct image *image, uint64_t timeout_ns)
{
	const char *urls = getenv("DEBUGINFOD_URLS");
	struct debug_files *debug = &image->debug;

	if (!urls || !*urls || !elf_file_build_id(&image->file).size || debug->is_fetched ||
	    debug_files_find(image)->separate.elf)
		return false;
	debug->is_fetched = debug->is_wanted = true;
	return timeout_ns && await_download(image, timeout_ns);
}

bool image_awaits_download(const struct image *image)
{
	return image->debug.is_wanted;
}

bool image_continue_download(struct image *image)
{
	return image->debug.is_wanted && await_download(image, 0);
}
