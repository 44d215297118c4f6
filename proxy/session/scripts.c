#include "proxy/session/scripts.h"

#include <stdlib.h>

enum {
    SHAPED_BYTES = 4096 /* of the rest of a longer text, only the size counts */
};

struct shelf {
    struct shelf *next;
    struct guard_options options;
    struct table texts;
    struct table outlines;
};

void scripts_init(struct scripts *scripts)
{
    *scripts = (struct scripts){};
    ring_init(&scripts->by_age);
}

static void evict_oldest(struct scripts *scripts)
{
    struct judged *judged = CONTAINER_OF(ring_take(&scripts->by_age), struct judged, age);

    table_remove(&judged->shelf->texts, &judged->by_text);
    if (judged->by_outline.key.size)
        table_remove(&judged->shelf->outlines, &judged->by_outline);
    scripts->count--;
    scripts->bytes -= judged->script->bytes + judged->by_outline.key.size;
    judged_release(judged);
}

void scripts_clear(struct scripts *scripts)
{
    while (scripts->count)
        evict_oldest(scripts);
    for (struct shelf *shelf = scripts->shelves, *next; shelf; shelf = next) {
        next = shelf->next;
        table_clear(&shelf->texts, nullptr);
        table_clear(&shelf->outlines, nullptr);
        free(shelf);
    }
    scripts->shelves = nullptr;
    buffer_clear(&scripts->outline);
}

static struct shelf *shelf_for(struct scripts *scripts, const struct guard_options *options)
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
    return shelf;
}

static struct judged *touch(struct scripts *scripts, struct judged *judged)
{
    ring_append(&scripts->by_age, &judged->age);
    return judged;
}

struct judged *scripts_find(struct scripts *scripts, struct slice text,
                            const struct guard_options *options)
{
    struct shelf *shelf = shelf_for(scripts, options);
    struct table_entry *entry = shelf ? table_find(&shelf->texts, text) : nullptr;

    return entry ? touch(scripts, CONTAINER_OF(entry, struct judged, by_text)) : nullptr;
}

/* Only a guess at its speed. Unlike an outline, it tells a long list from a short one. */
static uint64_t guess_shape(struct slice text)
{
    uint64_t shape = text.size / SHAPED_BYTES;
    size_t size = text.size < SHAPED_BYTES ? text.size : SHAPED_BYTES;
    bool quoted = false;

    for (size_t i = 0; i < size; i++) {
        unsigned char c = (unsigned char)text.data[i];
        quoted ^= c == '\'';
        if (!quoted && (c < '0' || c > '9'))
            shape = shape * 131 + c;
    }
    return slice_hash(SLICE(""), shape);
}

/* Takes the script, and makes it the model for `outline` unless that is empty. */
static struct judged *shelve(struct scripts *scripts, struct shelf *shelf, struct script *script,
                             struct slice outline)
{
    struct judged *judged = shelf && script ? malloc(sizeof *judged + outline.size) : nullptr;

    if (!judged) {
        script_free(script);
        return nullptr;
    }
    while (scripts->count == SCRIPTS_MOST ||
           (scripts->count && scripts->bytes + script->bytes + outline.size > SCRIPTS_MOST_BYTES))
        evict_oldest(scripts);
    *judged = (struct judged){script, .shape = guess_shape(script->text), .references = 1,
                              .shelf = shelf};
    if (!table_add(&shelf->texts, &judged->by_text, script->text)) {
        judged_release(judged);
        return nullptr;
    }
    outline.data = memcpy(judged->outline, outline.data, outline.size);
    /* A model only saves work, so it may fail to be one. */
    if (outline.size && table_add(&shelf->outlines, &judged->by_outline, outline))
        scripts->bytes += outline.size;
    scripts->bytes += script->bytes;
    scripts->count++;
    ring_init(&judged->age);
    return touch(scripts, judged);
}

struct judged *scripts_judge(struct scripts *scripts, struct slice text,
                             const struct guard_options *options)
{
    struct shelf *shelf = shelf_for(scripts, options);

    buffer_reset(&scripts->outline);
    if (!shelf || !guard_outline(&scripts->outline, text, options))
        return shelve(scripts, shelf, guard_judge(text, options), SLICE(""));

    struct slice outline = buffer_slice(&scripts->outline);
    struct table_entry *entry = table_find(&shelf->outlines, outline);
    if (entry) {
        struct judged *model = touch(scripts, CONTAINER_OF(entry, struct judged, by_outline));
        return shelve(scripts, shelf, guard_judge_like(text, model->script), SLICE(""));
    }
    struct script *script = guard_judge(text, options);
    return shelve(scripts, shelf, script, script && script->general ? outline : SLICE(""));
}

struct judged *scripts_add(struct scripts *scripts, struct script *script,
                           const struct guard_options *options)
{
    /* The text may have been judged twice at once. */
    struct judged *judged = script ? scripts_find(scripts, script->text, options) : nullptr;

    if (!judged)
        return shelve(scripts, shelf_for(scripts, options), script, SLICE(""));
    script_free(script);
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
