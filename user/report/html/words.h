/* What the page says in common with the text reports, so that its script words none of it again. */
#pragma once

#include "report/view/view.h"

/* One JSON object: the `Words` of text.js. */
void html_write_words(FILE *out, const struct profile *profile, const struct view_options *options);
