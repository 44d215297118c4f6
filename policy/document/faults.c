#include "policy/document/faults.h"

#include "policy/document/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    FAULT_BYTES = 2048,
    /* Longer names get no suggestion. */
    NAME_BYTES = 100,
    /* More names than this are not listed. */
    NAMES_LISTED = 8,
};

bool faults_add(struct faults *faults, unsigned line, const char *format, ...)
{
    if (faults->count++ == FAULTS_LISTED)
        buffer_printf(&faults->text, "only the first %d faults are listed\n", FAULTS_LISTED);
    if (faults->count > FAULTS_LISTED)
        return false;

    char message[FAULT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);

    if (faults->file && line)
        buffer_printf(&faults->text, "%s:%u: ", faults->file, line);
    else if (faults->file)
        buffer_printf(&faults->text, "%s: ", faults->file);
    else if (line)
        buffer_printf(&faults->text, "line %u: ", line);
    text_put_visible(&faults->text, slice_of(message));
    buffer_put_u8(&faults->text, '\n');
    return false;
}

bool faults_add_error(struct faults *faults, unsigned line, const struct error *error)
{
    return faults_add(faults, line, "%s%s%s%s%s%s", error->message,
                      *error->detail || *error->hint ? "." : "", *error->detail ? " " : "",
                      error->detail, *error->hint ? " " : "", error->hint);
}

bool faults_no_memory(struct faults *faults)
{
    return faults_add(faults, 0, "out of memory");
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

size_t faults_distance(struct slice a, struct slice b)
{
    if (a.size > NAME_BYTES || b.size > NAME_BYTES)
        return SIZE_MAX;
    size_t rows[3][NAME_BYTES + 1] = {};
    for (size_t j = 0; j <= b.size; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a.size; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i - 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b.size; j++) {
            size_t changed = above[j - 1] + !same_letter(a.data[i - 1], b.data[j - 1]);
            row[j] = least(changed, least(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(a.data[i - 1], b.data[j - 2]) &&
                same_letter(a.data[i - 2], b.data[j - 1]))
                row[j] = least(row[j], rows[(i - 2) % 3][j - 2] + 1);
        }
    }
    return rows[a.size % 3][b.size];
}

/* A name that is a few slips away or, failing that, one that starts the same way. */
static const char *nearest(struct slice name, const char *const *known)
{
    const char *best = nullptr;
    size_t bound = (name.size / 3) + 1;
    for (const char *const *each = known; *each; each++) {
        size_t slips = faults_distance(name, slice_of(*each));
        if (slips < bound) {
            best = *each;
            bound = slips;
        }
    }
    for (; !best && name.size >= 4 && *known; known++)
        if (slice_starts_folded(name, *known) || slice_starts_folded(slice_of(*known), name.data))
            best = *known;
    return best;
}

static void put_advice(struct buffer *out, const char *name, const char *const *known)
{
    const char *guess = nearest(slice_of(name), known);
    if (guess) {
        buffer_printf(out, "; did you mean \"%s\"?", guess);
        return;
    }
    size_t count = 0;
    while (known[count])
        count++;
    for (size_t i = 0; i < count && count <= NAMES_LISTED; i++) {
        const char *joint = i + 1 < count ? ", " : " or ";
        buffer_printf(out, "%s\"%s\"", i == 0 ? "; expected " : joint, known[i]);
    }
}

bool faults_unknown(struct faults *faults, unsigned line, const char *what, const char *name,
                    const char *const *known)
{
    struct buffer advice = {};
    if (known && faults->count < FAULTS_LISTED)
        put_advice(&advice, name, known);
    faults_add(faults, line, "unknown %s \"%s\"%.*s", what, name,
               SLICE_ARGS(buffer_slice(&advice)));
    buffer_clear(&advice);
    return false;
}

void faults_put_summary(const struct faults *faults, struct buffer *out)
{
    struct slice rest = buffer_slice(&faults->text);
    struct slice first = text_take_line(&rest);
    const char *open = memchr(first.data, '"', first.size);
    const char *close = memrchr(first.data, '"', first.size);
    buffer_put(out, open ? (struct slice){first.data, (size_t)(open - first.data)} : first);
    if (open)
        buffer_put(out, SLICE("\"...\""));
    if (close != open)
        buffer_put(out, slice_after(first, (size_t)(close - first.data) + 1));
    if (faults->count > 1)
        buffer_printf(out, " (and %zu more)", faults->count - 1);
}

void faults_clear(struct faults *faults)
{
    buffer_clear(&faults->text);
    *faults = (struct faults){};
}
