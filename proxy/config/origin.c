#include "proxy/config/origin.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define REFERENCE_START "${env:"

bool origin_read(struct faults *faults, struct buffer *contents)
{
    FILE *file = fopen(faults->file, "re");
    if (!file)
        return faults_add(faults, 0, "could not open the file: %s", strerror(errno));
    while (!feof(file) && !ferror(file) && buffer_size(contents) <= ORIGIN_FILE_BYTES) {
        char *room = buffer_reserve(contents, BUFSIZ);
        if (!room)
            break;
        contents->end += fread(room, 1, BUFSIZ, file);
    }
    int failure = ferror(file) ? errno : 0;
    (void)fclose(file);
    if (failure)
        return faults_add(faults, 0, "could not read the file: %s", strerror(failure));
    if (buffer_size(contents) > ORIGIN_FILE_BYTES)
        return faults_add(faults, 0, "the file is larger than %d MiB", ORIGIN_FILE_BYTES >> 20);
    return !contents->failed || faults_no_memory(faults);
}

struct node *origin_parse(struct faults *faults, struct slice text)
{
    unsigned line = 0;
    struct error error;
    struct node *root = document_parse(text, &line, &error);
    if (!root)
        faults_add_error(faults, line, &error);
    return root;
}

struct node *origin_read_document(struct faults *faults)
{
    struct buffer text = {0};
    struct node *root =
        origin_read(faults, &text) ? origin_parse(faults, buffer_slice(&text)) : NULL;
    buffer_clear(&text);
    return root;
}

static char *take(struct faults *faults, struct buffer *text)
{
    char *taken = buffer_take_string(text);
    if (!taken)
        faults_no_memory(faults);
    return taken;
}

/* Symbolic links stay as they are, since a deployment may swap them before a reload. */
char *origin_path(struct faults *faults, const char *path)
{
    const char *file = faults->file && *path != '/' ? faults->file : "";
    const char *last = strrchr(file, '/');
    struct buffer whole = {0};
    if (*path != '/' && *file != '/') {
        char *here = getcwd(NULL, 0);
        if (!here) {
            faults_add(faults, 0, "could not find the working directory: %s", strerror(errno));
            return NULL;
        }
        buffer_printf(&whole, "%s/", here);
        free(here);
    }
    buffer_printf(&whole, "%.*s%s", last ? (int)(last - file) + 1 : 0, file, path);
    return take(faults, &whole);
}

bool origin_can_read(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return false;
    errno = EISDIR;
    return !S_ISDIR(status.st_mode) && access(path, R_OK) == 0;
}

bool origin_can_replace(const char *path)
{
    struct stat status;
    bool found = stat(path, &status) == 0;
    if (!found && errno != ENOENT)
        return false;
    if ((found && S_ISDIR(status.st_mode)) || path[strlen(path) - 1] == '/') {
        errno = EISDIR;
        return false;
    }
    char *copy = strdup(path);
    bool can = copy && access(dirname(copy), W_OK | X_OK) == 0;
    free(copy);
    return can;
}

bool origin_can_append(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || S_ISDIR(status.st_mode))
        return origin_can_replace(path);
    errno = ENXIO;
    return !S_ISSOCK(status.st_mode) && access(path, W_OK) == 0;
}

bool origin_replace(const char *path, struct slice text)
{
    char *temporary;
    struct stat old;

    if (asprintf(&temporary, "%s.XXXXXX", path) < 0)
        return false;
    int fd = mkostemp(temporary, O_CLOEXEC);
    bool ok = fd >= 0 && (stat(path, &old) < 0 || fchmod(fd, old.st_mode & ACCESSPERMS) == 0) &&
              dprintf(fd, "%.*s", SLICE_ARGS(text)) == (int)text.size && fsync(fd) == 0 &&
              rename(temporary, path) == 0;
    int cause = errno;
    if (!ok && fd >= 0)
        unlink(temporary);
    if (fd >= 0)
        close(fd);
    free(temporary);
    errno = cause;
    return ok;
}

static size_t name_size(struct slice text)
{
    size_t size = 0;
    while (size < text.size && (isalnum((unsigned char)text.data[size]) || text.data[size] == '_'))
        size++;
    return size;
}

/* The NAME of text that starts with `start`, NAME and "}"; otherwise an empty slice. */
static struct slice name_after(struct slice text, const char *start)
{
    struct slice rest = slice_after(text, strlen(start));
    size_t size = name_size(rest);
    bool whole = slice_starts_folded(text, start) && slice_starts(slice_after(rest, size), "}");
    return (struct slice){rest.data, whole ? size : 0};
}

static const char *variable(struct faults *faults, unsigned line, struct slice name)
{
    if (!name.size) {
        faults_add(faults, line,
                   "malformed reference: write ${env:NAME}, with letters, digits or _");
        return NULL;
    }
    char *key = slice_copy(name);
    const char *value = key ? getenv(key) : NULL;
    if (!key)
        faults_no_memory(faults);
    else if (!value)
        faults_add(faults, line,
                   "environment variable \"%s\" is not set; a running proxy sees a new one only "
                   "after a restart",
                   key);
    free(key);
    return value;
}

char *origin_expand(struct faults *faults, unsigned line, struct slice text, origin_writer *put)
{
    /* Taken literally, it would make a password that anyone can guess. */
    struct slice bare = name_after(text, "${");
    if (bare.size && bare.size + strlen("${}") == text.size) {
        faults_add(faults, line, "a reference to a variable is written ${env:NAME}, not ${NAME}");
        return NULL;
    }
    size_t known = faults->count;
    struct buffer out = {0};
    while (text.size) {
        if (!slice_starts_folded(text, REFERENCE_START)) {
            buffer_put_u8(&out, (uint8_t)*text.data);
            text = slice_after(text, 1);
            continue;
        }
        struct slice name = name_after(text, REFERENCE_START);
        put(&out, slice_of(variable(faults, line, name)));
        text = slice_after(text, strlen(REFERENCE_START "}") + name.size);
    }
    if (faults->count == known)
        return take(faults, &out);
    buffer_clear(&out);
    return NULL;
}

bool origin_refers(const struct node *written)
{
    return written && written->text && strcasestr(written->text, REFERENCE_START);
}

bool origin_ends_in_reference(struct slice text)
{
    const char *last = memrchr(text.data, '$', text.size);
    struct slice tail = slice_after(text, last ? (size_t)(last - text.data) : text.size);
    struct slice name = name_after(tail, REFERENCE_START);
    return name.size && name.size + strlen(REFERENCE_START "}") == tail.size;
}

bool origin_ends_in_shell_variable(struct slice text)
{
    const char *space = memrchr(text.data, ' ', text.size);
    struct slice word = slice_after(text, space ? (size_t)(space + 1 - text.data) : 0);
    struct slice name = slice_after(word, slice_starts_folded(word, "$env:") ? strlen("$env:") : 1);
    return slice_starts(word, "$") && name.size && !isdigit((unsigned char)*name.data) &&
           name_size(name) == name.size;
}

const char *origin_shown(const struct node *written, const char *value)
{
    return origin_refers(written) ? written->text : value;
}

void origin_conceal(const struct node *written, struct error *error)
{
    const struct error plain = *error;
    const char *shown = origin_shown(written, NULL);
    const char *open = strchr(plain.message, '"');
    if (shown && open)
        (void)snprintf(error->message, sizeof(error->message), "%.*s\"%s%s",
                       (int)(open - plain.message), plain.message, shown, strrchr(open, '"'));
}
