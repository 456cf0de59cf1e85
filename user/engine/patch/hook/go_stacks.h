/*
 * A goroutine's stack has no room for the hook, so a handler in Go borrows one of these. They lie
 * at the start of the private memory. The last word of each is nonzero while it is in use.
 */
#pragma once

#define GO_STACKS 256
/* With room for a signal's frame, and such that their tops fall in different sets of a cache. */
#define GO_STACK_BYTES 16960
