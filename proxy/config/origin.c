#include "proxy/config/origin.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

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
    struct buffer text = {};
    struct node *root =
        origin_read(faults, &text) ? origin_parse(faults, buffer_slice(&text)) : nullptr;
    buffer_clear(&text);
    return root;
}

/* Symbolic links stay as they are, since a deployment may swap them before a reload. */
char *origin_path(struct faults *faults, const char *path)
{
    const char *file = faults->file && *path != '/' ? faults->file : "";
    const char *last = strrchr(file, '/');
    struct buffer whole = {};
    if (*path != '/' && *file != '/') {
        char *here = getcwd(nullptr, 0);
        if (!here) {
            faults_add(faults, 0, "could not find the working directory: %s", strerror(errno));
            return nullptr;
        }
        buffer_printf(&whole, "%s/", here);
        free(here);
    }
    buffer_printf(&whole, "%.*s%s", last ? (int)(last - file) + 1 : 0, file, path);
    char *absolute = buffer_take_string(&whole);
    if (!absolute)
        faults_no_memory(faults);
    return absolute;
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
