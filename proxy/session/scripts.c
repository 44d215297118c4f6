#include "proxy/session/scripts.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    MOST_SCRIPTS = 4096,
    MOST_BYTES = 32 << 20,
};

struct shelf {
    struct shelf *next;
    struct guard_options options;
    struct table table;
};

void scripts_init(struct scripts *scripts)
{
    *scripts = (struct scripts){0};
    ring_init(&scripts->by_age);
}

static void evict_oldest(struct scripts *scripts)
{
    struct judged *judged = CONTAINER_OF(ring_take(&scripts->by_age), struct judged, age);

    table_remove(judged->table, &judged->entry);
    scripts->count--;
    scripts->bytes -= judged->script->bytes;
    judged_release(judged);
}

void scripts_clear(struct scripts *scripts)
{
    while (scripts->count)
        evict_oldest(scripts);
    for (struct shelf *shelf = scripts->shelves, *next; shelf; shelf = next) {
        next = shelf->next;
        table_clear(&shelf->table, NULL);
        free(shelf);
    }
    scripts->shelves = NULL;
}

static struct table *table_for(struct scripts *scripts, const struct guard_options *options)
{
    struct shelf *shelf = scripts->shelves;

    while (shelf && (shelf->options.dialect != options->dialect ||
                     shelf->options.server_version != options->server_version ||
                     shelf->options.legacy_encoding != options->legacy_encoding))
        shelf = shelf->next;
    if (!shelf && (shelf = malloc(sizeof *shelf))) {
        *shelf = (struct shelf){.next = scripts->shelves, .options = *options};
        scripts->shelves = shelf;
    }
    return shelf ? &shelf->table : NULL;
}

struct judged *scripts_find(struct scripts *scripts, struct slice text,
                            const struct guard_options *options)
{
    struct table *table = table_for(scripts, options);
    struct table_entry *entry = table ? table_find(table, text) : NULL;

    if (!entry)
        return NULL;
    struct judged *judged = CONTAINER_OF(entry, struct judged, entry);
    ring_append(&scripts->by_age, &judged->age);
    return judged;
}

/* Drivers such as psycopg2 write values into the text. This is only a guess at its speed. */
static uint64_t shape_of(struct slice text)
{
    uint64_t shape = 0;
    bool quoted = false;

    for (size_t i = 0; i < text.size; i++) {
        unsigned char c = (unsigned char)text.data[i];
        quoted ^= c == '\'';
        if (!quoted && !isdigit(c))
            shape = shape * 131 + c;
    }
    return slice_hash(SLICE(""), shape);
}

struct judged *scripts_add(struct scripts *scripts, struct script *script,
                           const struct guard_options *options)
{
    /* A large text may have been judged twice at once. */
    struct judged *judged = script ? scripts_find(scripts, script->text, options) : NULL;

    if (judged || !script) {
        script_free(script);
        return judged;
    }
    while (scripts->count == MOST_SCRIPTS ||
           (scripts->count && scripts->bytes + script->bytes > MOST_BYTES))
        evict_oldest(scripts);

    struct table *table = table_for(scripts, options);
    judged = calloc(1, sizeof *judged);
    if (!table || !judged || !table_add(table, &judged->entry, script->text)) {
        free(judged);
        script_free(script);
        return NULL;
    }
    judged->script = script;
    judged->shape = shape_of(script->text);
    judged->references = 1;
    judged->table = table;
    ring_init(&judged->age);
    ring_append(&scripts->by_age, &judged->age);
    scripts->count++;
    scripts->bytes += script->bytes;
    return judged;
}

struct judged *judged_retain(struct judged *judged)
{
    judged->references++;
    return judged;
}

void judged_release(struct judged *judged)
{
    if (!judged || --judged->references)
        return;
    script_free(judged->script);
    free(judged);
}
