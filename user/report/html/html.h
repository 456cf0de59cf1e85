/* The report as one web page that needs no other file. Its sources are in html/. */
#pragma once

#include "report/view/view.h"

void html_write(FILE *out, const struct profile *profile, const struct view_options *options);
