/*
 * groundwire.ini, grounding.yaml and cases.yaml, parted by form feeds, through the real loader.
 * They lie in a scratch folder; an input that names a file elsewhere is skipped, and no host name
 * is looked up.
 */
#include "policy/document/text.h"
#include "protocol/values/scan.h"
#include "proxy/config/ini.h"
#include "proxy/ground/cases.h"
#include "tests/fuzz/fuzz.h"

#include <dlfcn.h>
#include <netdb.h>
#include <sys/stat.h>
#include <unistd.h>

#define SECRET "hunter2"

enum {
    INI,
    GROUNDING,
    CASES,
    DATABASE,
    FILES
};

static char scratch[] = "/tmp/groundwire-fuzz-XXXXXX";
static char *inner; /* the files lie one level down, so that even ".." is ours */
static char *paths[FILES];

/* Takes the place of libc's, for listen addresses. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                struct addrinfo **found)
{
    typeof(&getaddrinfo) next = (typeof(next))dlsym(RTLD_NEXT, "getaddrinfo");
    struct addrinfo numeric = *hints;

    numeric.ai_flags |= AI_NUMERICHOST;
    return next(host, service, &numeric, found);
}

static void remove_scratch()
{
    for (size_t i = 0; i < FILES; i++)
        unlink(paths[i]);
    REQUIRE(rmdir(inner) == 0 && rmdir(scratch) == 0);
}

static void make_scratch()
{
    static const char *const names[FILES] = {"groundwire.ini", "grounding.yaml", "cases.yaml",
                                             "a.db"};

    REQUIRE(mkdtemp(scratch) && asprintf(&inner, "%s/inner", scratch) > 0);
    REQUIRE(mkdir(inner, 0700) == 0 && atexit(remove_scratch) == 0);
    for (size_t i = 0; i < FILES; i++)
        REQUIRE(asprintf(&paths[i], "%s/%s", inner, names[i]) > 0);
    REQUIRE(clearenv() == 0 && setenv("S", SECRET, 1) == 0 && setenv("EMPTY", "", 1) == 0);
}

static bool is_path_in(struct form form, const char *key)
{
    const struct field *field = form_row_named(&form, key);
    return field && (field->type == FIELD_PATH || field->type == FIELD_FILE);
}

static bool takes_a_path(const char *key)
{
    bool path = is_path_in(deployment_form, key) || slice_is_folded(slice_of(key), "grounding") ||
                slice_is_folded(slice_of(key), "audit_log") || strcasestr(key, "listen");
    for (const struct adapter *const *each = adapters; *each; each++)
        path |= is_path_in(source_form(*each), key);
    return path;
}

/* A check's `path`, which is a URL's, lies deeper than any setting. */
static bool reaches_out(const struct node *node, unsigned depth)
{
    if (node->key && node->text && takes_a_path(node->key) && strchr(node->text, '/'))
        return true;
    for (size_t i = 0; depth && i < node->count; i++)
        if (reaches_out(&node->children[i], depth - 1))
            return true;
    return false;
}

static struct node *parse(struct slice text)
{
    struct error error;
    unsigned line;
    return document_parse(text, &line, &error);
}

static bool same_values(const struct node *a, const struct node *b)
{
    struct buffer first = {};
    struct buffer second = {};

    node_put_json(&first, a);
    node_put_json(&second, b);
    bool same = slice_equal(buffer_slice(&first), buffer_slice(&second));
    buffer_clear(&first);
    buffer_clear(&second);
    return same;
}

/* The console saves what it has read in this way. */
static void require_round_trip(const struct node *root)
{
    struct buffer text = {};

    document_write(&text, root);
    struct node *again = parse(buffer_slice(&text));
    REQUIRE(again && same_values(root, again));
    document_free(again);
    buffer_clear(&text);
}

/* Any of the texts may be named as a grounding file. */
static bool stays_inside(const struct slice *texts)
{
    struct faults faults = {};
    struct node ini = {};

    ini_read(&ini, texts[INI], &faults);
    bool inside = !reaches_out(&ini, 2);
    ini_clear(&ini);
    faults_clear(&faults);
    for (size_t i = 0; i < FILES; i++) {
        struct node *root = parse(texts[i]);
        if (root && root->kind == NODE_MAP) {
            inside &= !reaches_out(root, 3);
            require_round_trip(root);
        }
        document_free(root);
    }
    return inside;
}

static void save(const char *path, struct slice text, bool on_windows)
{
    FILE *file = fopen(path, "we");

    REQUIRE(file != nullptr);
    if (on_windows && text_skip_mark(text).size == text.size)
        fputs("\ufeff", file);
    while (on_windows && memchr(text.data, '\n', text.size)) {
        struct slice line = text_take_line(&text);
        fwrite(line.data, 1, line.size, file);
        fputs("\r\n", file);
    }
    fwrite(text.data, 1, text.size, file);
    REQUIRE(fclose(file) == 0);
}

static void require_steady_reload(const struct config *config)
{
    struct faults faults = {};
    struct config *next = config_reload(config, &faults);

    REQUIRE(next && next->user_count == config->user_count);
    REQUIRE(next->source_count == config->source_count);
    for (size_t i = 0; i < config->source_count; i++)
        REQUIRE(config_source(next, slice_of(config->sources[i]->name)) == config->sources[i]);
    for (size_t i = 0; i < next->user_count; i++)
        REQUIRE(config_user(next, slice_of(next->users[i].name)) == &next->users[i]);
    config_release(next);
    faults_clear(&faults);
}

/* All that `groundwire test` would print, for the caller to free. */
static char *outcome(const struct slice *texts, bool on_windows)
{
    struct faults faults = {};
    char *printed = nullptr;
    size_t size = 0;
    FILE *out = open_memstream(&printed, &size);

    for (size_t i = 0; i < FILES; i++)
        save(paths[i], texts[i], on_windows);
    struct config *config = config_load(paths[INI], &faults);
    REQUIRE(out && (config == nullptr) == (faults.count > 0));
    if (config) {
        require_steady_reload(config);
        faults.file = paths[CASES];
        REQUIRE(!cases_run(config, false, out, &faults) || !faults.count);
    }
    fprintf(out, "%.*s", SLICE_ARGS(buffer_slice(&faults.text)));
    REQUIRE(fclose(out) == 0);
    config_release(config);
    faults_clear(&faults);
    return printed;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice rest = fuzz_slice(data, size);
    bool spells_secret = memmem(rest.data, rest.size, SECRET, strlen(SECRET));
    struct slice texts[FILES] = {[DATABASE] = SLICE("")};

    for (size_t i = 0; i < DATABASE; i++) {
        texts[i] = scan_until(&rest, "\f");
        rest = slice_after(rest, 1);
    }
    if (!inner)
        make_scratch();
    if (!stays_inside(texts))
        return 0;
    char *plain = outcome(texts, false);
    char *windows = outcome(texts, true);
    REQUIRE(spells_secret || !strstr(plain, SECRET));
    REQUIRE(strcmp(plain, windows) == 0);
    free(plain);
    free(windows);
    return 0;
}
