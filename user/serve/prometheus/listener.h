/* The socket that --listen names. */
#pragma once

/*
 * `address` is [HOST]:PORT as typed, with an IPv6 address in brackets. Without a host it is
 * 127.0.0.1, and port 0 takes a free one. Returns a listening socket that never blocks.
 */
int listener_open(const char *address);
/* Where the socket listens, as it is written in a URL. The caller frees it. */
char *listener_address(int fd);
