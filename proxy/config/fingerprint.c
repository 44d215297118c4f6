#include "proxy/config/fingerprint.h"

#include <sys/stat.h>

/* Each value is written so that it cannot run into the next. */
static void put_text(struct buffer *out, const void *slot)
{
    const char *text = *(char *const *)slot;
    buffer_put_u8(out, text != nullptr);
    buffer_put_string(out, slice_of(text));
}

/* Its contents may be a whole database, so a file is known by where it lies and when it changed. */
static void put_file(struct buffer *out, const void *slot)
{
    const char *path = *(char *const *)slot;
    struct stat status = {};
    put_text(out, slot);
    buffer_put_u8(out, path && stat(path, &status) == 0);
    buffer_put_u64(out, status.st_dev);
    buffer_put_u64(out, status.st_ino);
    buffer_put_u64(out, (uint64_t)status.st_size);
    buffer_put_u64(out, (uint64_t)status.st_mtim.tv_sec);
    buffer_put_u64(out, (uint64_t)status.st_mtim.tv_nsec);
}

static void put_boolean(struct buffer *out, const void *slot)
{
    buffer_put_u8(out, *(const bool *)slot);
}

static void put_integer(struct buffer *out, const void *slot)
{
    buffer_put(out, (struct slice){slot, sizeof(int)});
}

static void put_list(struct buffer *out, const void *slot)
{
    const struct strings *list = slot;
    buffer_put_u64(out, list->count);
    for (size_t i = 0; i < list->count; i++)
        buffer_put_string(out, slice_of(list->items[i]));
}

static void put_map(struct buffer *out, const void *slot)
{
    const struct pairs *map = slot;
    buffer_put_u64(out, map->count);
    for (size_t i = 0; i < map->count; i++) {
        buffer_put_string(out, slice_of(map->items[i].name));
        buffer_put_string(out, slice_of(map->items[i].value));
    }
}

static void put_field(struct buffer *out, const struct field *field, const void *target)
{
    static void (*const writers[])(struct buffer *, const void *) = {
        [FIELD_TEXT] = put_text,       [FIELD_SECRET] = put_text,     [FIELD_PATH] = put_text,
        [FIELD_FILE] = put_file,       [FIELD_BOOLEAN] = put_boolean, [FIELD_INTEGER] = put_integer,
        [FIELD_SECONDS] = put_integer, [FIELD_CHOICE] = put_integer,  [FIELD_LIST] = put_list,
        [FIELD_SECRET_MAP] = put_map,  [FIELD_JSON] = put_text,
    };
    writers[field->type](out, (const char *)target + field->offset);
}

bool fingerprint_take(const struct form *form, const void *target, struct fingerprint *fingerprint)
{
    struct buffer values = {};
    for (size_t i = 0; form_row(form, i); i++)
        put_field(&values, form_row(form, i), target);
    bool taken = !values.failed && SHA256((const unsigned char *)values.data, buffer_size(&values),
                                          fingerprint->digest);
    if (values.data)
        explicit_bzero(values.data, values.end);
    buffer_clear(&values);
    return taken;
}

bool field_differs(const struct field *field, const void *a, const void *b)
{
    struct buffer first = {};
    struct buffer second = {};
    put_field(&first, field, a);
    put_field(&second, field, b);
    bool differs =
        first.failed || second.failed || !slice_equal(buffer_slice(&first), buffer_slice(&second));
    buffer_clear(&first);
    buffer_clear(&second);
    return differs;
}
