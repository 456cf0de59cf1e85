// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * The same programs and maps, for a run without values, spans, --why or a listener. The verifier
 * goes over dead code several times before it removes it, which would delay every start.
 */
#define PLAIN
#include "uprobe.bpf.c" // NOLINT(bugprone-suspicious-include)
