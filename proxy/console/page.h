/* The files of page/, which embed.sh puts in the executable. */
#pragma once

#include <stddef.h>

struct page_file {
    const char *name;
    const unsigned char *bytes;
    size_t size;
};

/* Ends with a row that has no name. */
extern const struct page_file page_files[];
