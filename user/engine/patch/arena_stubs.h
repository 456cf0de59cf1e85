/* Functions that call the hook as a patched one does, for pmbpf's own process. */
#pragma once

#include "hook.h"

/* Each calls `body` unless that is NULL. All but the first have those two sites around it. */
typedef void hooked_stub(const struct hook_site sites[2], void (*body)(void *), void *argument);
hooked_stub stub_unhooked, stub_hooked;
