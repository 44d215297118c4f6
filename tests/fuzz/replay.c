/* Stands in for libFuzzer: runs a target on each file of a folder, whole and cut short. */
#include "tests/fuzz/fuzz.h"

#include <err.h>
#include <glob.h>

enum {
    LARGEST_INPUT = 1 << 20,
    CUTS = 32,
};

static void run_copy(const uint8_t *data, size_t size)
{
    REQUIRE(size <= LARGEST_INPUT);
    uint8_t *copy = malloc(size ? size : 1);

    REQUIRE(copy != nullptr);
    LLVMFuzzerTestOneInput(memcpy(copy, data, size), size);
    free(copy);
}

static void replay(const char *path)
{
    static uint8_t data[LARGEST_INPUT];
    FILE *file = fopen(path, "rb");

    if (!file)
        err(EXIT_FAILURE, "%s", path);
    size_t size = fread(data, 1, sizeof data, file);
    REQUIRE(feof(file));
    fclose(file);

    fprintf(stderr, "%s\n", path);
    run_copy(data, size);
    for (size_t cut = 0; cut < size; cut += size / CUTS + 1)
        run_copy(data, cut);
}

int main(int argc, char **argv)
{
    char pattern[4096];
    glob_t found;

    if (argc != 2)
        errx(2, "usage: %s CORPUS", argv[0]);
    snprintf(pattern, sizeof pattern, "%s/*", argv[1]);
    if (glob(pattern, GLOB_ERR, nullptr, &found) != 0)
        errx(EXIT_FAILURE, "no inputs in %s", argv[1]);
    for (size_t i = 0; i < found.gl_pathc; i++)
        replay(found.gl_pathv[i]);
    globfree(&found);
    return EXIT_SUCCESS;
}
