/* Where text for people goes, and the pieces that all such views are made of. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define STYLE_BOLD "1"
#define STYLE_DIM "2"
#define STYLE_FLAG "33"

/* A narrower page gets lines of this width. */
#define PAGE_LEAST_WIDTH 60

struct page {
	FILE *out;
	size_t width;
	bool colour;
};

void page_styled(const struct page *page, const char *style, const char *text);
void page_repeat(const struct page *page, const char *text, size_t count);
/* One sentence, escaped and wrapped. */
void page_note(const struct page *page, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
size_t page_width(const struct page *page);

/* "s", unless the count is 1. */
const char *plural(uint64_t count);
