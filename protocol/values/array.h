/* Reads the elements of a one-dimensional array, in either format. */
#pragma once

#include "protocol/buffer.h"
#include "protocol/cursor.h"

struct array {
    struct cursor cursor; /* finished once every element has been read */
    bool binary;
};

/* Borrows the value. Fails if it is malformed or has more than one dimension. */
[[nodiscard]] bool array_open(struct array *array, struct slice value, bool binary);

/*
 * Gives the next element, a NULL slice for NULL. It may be borrowed from `scratch`. Returns false
 * at the end, and on failure, which marks the cursor.
 */
bool array_next(struct array *array, struct buffer *scratch, struct slice *element);
