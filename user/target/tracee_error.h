/* What can keep a process from being traced or patched: see tracee_explain(). */
#pragma once

#include <errno.h>

/* Each is an errno, to which this gives a meaning of its own. */
enum tracee_error {
	TRACEE_ENDED = -ESRCH,
	TRACEE_FORBIDDEN = -EPERM,
	TRACEE_TRACED = -EBUSY,    /* by someone else */
	TRACEE_PATCHED = -EEXIST,  /* by another pmbpf, which still runs */
	TRACEE_FILTERED = -EILSEQ, /* by seccomp, which pmbpf may not suspend */
	TRACEE_STRICT = -ENOKEY,   /* strict seccomp */
	TRACEE_UNWRITABLE = -EROFS,
	TRACEE_NO_NEW_CODE = -EACCES,
	TRACEE_NO_ROOM = -ENOSPC,
	TRACEE_NO_MEMORY = -ENOMEM,
	TRACEE_NO_VDSO = -ELIBACC,
	TRACEE_UNREACHABLE = -ECOMM, /* by a descriptor */
	TRACEE_UNSETTLED = -EAGAIN,  /* it was caught at a bad moment, and another may do */
	TRACEE_FOREIGN = -ELIBBAD,   /* a 32-bit program */
};
