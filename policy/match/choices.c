#include "policy/match/choices.h"

#include <stdlib.h>

enum {
    PASSES_WORTH_A_SORT = 16
};

/* The terms that can be read as one kind. */
struct sorting {
    struct sorting *next;
    enum value_kind kind;
    size_t count;
    struct value *values[];
};

struct sought {
    const struct value *value;
    enum value_kind kind;
};

static int compare_items(const void *a, const void *b, void *kind)
{
    return value_collate(*(struct value *const *)a, *(struct value *const *)b,
                         *(enum value_kind *)kind);
}

static int compare_sought(const void *key, const void *item)
{
    const struct sought *sought = key;

    return value_collate(sought->value, *(struct value *const *)item, sought->kind);
}

static struct sorting *sort(struct term *terms, size_t count, enum value_kind kind,
                            struct buffer *scratch)
{
    struct sorting *sorting = malloc(sizeof *sorting + count * sizeof(struct value *));

    if (!sorting)
        return nullptr;
    *sorting = (struct sorting){.kind = kind};
    for (struct term *term = terms; term < terms + count; term++)
        if (term->kind == TERM_LITERAL && value_read(&term->value, kind, scratch))
            sorting->values[sorting->count++] = &term->value;
    qsort_r(sorting->values, sorting->count, sizeof(struct value *), compare_items, &kind);
    return sorting;
}

bool choices_contain(struct choices *choices, struct term *terms, size_t count,
                     const struct value *value, enum value_kind kind, struct buffer *scratch)
{
    struct sorting **sorting = &choices->sortings;

    if (choices->passes < PASSES_WORTH_A_SORT) {
        choices->passes++;
        return false;
    }
    while (*sorting && (*sorting)->kind != kind)
        sorting = &(*sorting)->next;
    if (!*sorting && !(*sorting = sort(terms, count, kind, scratch)))
        return false;
    struct value **found = bsearch(&(struct sought){value, kind}, (*sorting)->values,
                                   (*sorting)->count, sizeof(struct value *), compare_sought);
    return found && value_equate(value, kind, *found) == RELATION_EQUAL;
}

void choices_clear(struct choices *choices)
{
    while (choices->sortings) {
        struct sorting *sorting = choices->sortings;
        choices->sortings = sorting->next;
        free(sorting);
    }
}
