/* Stand-ins that refuse, until the sampler and the screen are there. */
#include <errno.h>

#include "core/log.h"
#include "run/outlets.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#define WEAK __attribute__((weak))
WEAK bool image_starts_function(struct image *i, uint64_t v) { return false; }
WEAK int sampler_open(const struct sampler_options *o, struct sampler **s) { return log_error(ENOTSUP, "no sampler yet"); }
WEAK void sampler_close(struct sampler *s) {}
WEAK int sampler_fd(const struct sampler *s) { return -1; }
WEAK void sampler_drain(struct sampler *s) {}
WEAK void sampler_switch(struct sampler *s, bool on) {}
WEAK void sampler_reset(struct sampler *s) {}
WEAK void sampler_read(struct sampler *s, struct profile *p) {}
WEAK int screen_open(const struct output_options *o, struct screen **s) { return log_error(ENOTSUP, "no screen yet"); }
WEAK void screen_close(struct screen *s) {}
WEAK int screen_fd(const struct screen *s) { return -1; }
WEAK enum screen_request screen_read_keys(struct screen *s) { return 0; }
WEAK void screen_signal(struct screen *s, int n) {}
WEAK void screen_show(struct screen *s, struct profile *p) {}
WEAK int output_expect(const struct output *o, const struct profile_event *e, size_t c, bool s) { return 0; }
