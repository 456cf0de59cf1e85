/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* --why: what happens inside the calls that turn out to be slow. */
#pragma once

#include "frames.h"

/* The frame of a call or of a span has just been filled in. */
static __always_inline void why_call_begins(struct thread *thread, struct frame *frame)
{
}

/* It has returned with `thread->figures`. If it `is_kept`, user space may ask about it. */
static __always_inline void why_call_ends(struct thread *thread, struct frame *frame, bool is_kept)
{
}
