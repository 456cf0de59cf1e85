/* The scenarios of mishaps.c, in which pmbpf dies or is refused. */
#pragma once

void kills(int rounds);
void kills_unguarded(int rounds);
void kills_sandboxed(int rounds);
void kills_in_stub(int rounds);
void guardian_outlives(int rounds);
void rival(int rounds);
void foreign_bytes(int rounds);
void obstacles(int rounds);
void unprivileged(int rounds);
