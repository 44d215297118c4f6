/* The rows of an admin statement, written cell by cell in the formats that the client asked for. */
#pragma once

#include "protocol/pairs.h"
#include "protocol/result.h"

enum {
    SHEET_COLUMNS = 10,
    TYPE_TEXT_ARRAY = 1009,
};

struct sheet {
    struct column columns[SHEET_COLUMNS];
    size_t count;
    struct buffer out;

    size_t next; /* the column of the next cell */
    size_t row_mark;
};

/* Each adds one cell, which must be of its column's type. The last column's ends the row. */
/* NULL for NULL. */
void sheet_text(struct sheet *sheet, const char *text);
void sheet_texts(struct sheet *sheet, const struct strings *texts);
void sheet_boolean(struct sheet *sheet, bool value);
void sheet_count(struct sheet *sheet, uint64_t value);
/* A float8 of milliseconds; NULL if negative. */
void sheet_duration(struct sheet *sheet, int64_t micros);
/* By clock_wall(); NULL for 0. */
void sheet_time(struct sheet *sheet, int64_t micros);
