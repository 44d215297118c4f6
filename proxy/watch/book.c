#include "proxy/watch/book.h"

#include <stdlib.h>

void book_init(struct book *book, unsigned pages, size_t counters)
{
    size_t line = CACHE_LINE_BYTES / sizeof(counter);

    book->pages = pages;
    book->width = (counters + line - 1) / line * line;
}

void book_clear(struct book *book)
{
    for (struct account *account; (account = book->newest);) {
        book->newest = account->older;
        free(account->name);
        free(account);
    }
}

static size_t bucket_for(const char *name)
{
    return slice_hash(slice_of(name), 0) % BOOK_BUCKETS;
}

struct account *book_find(const struct book *book, const char *name)
{
    struct account *account = book->buckets[bucket_for(name)];

    while (account && strcmp(account->name, name) != 0)
        account = account->next;
    return account;
}

struct account *book_open(struct book *book, const char *name)
{
    size_t size = sizeof(struct account) + book->pages * book->width * sizeof(counter);
    struct account *account = book_find(book, name);

    if (account || !(account = aligned_alloc(CACHE_LINE_BYTES, size)))
        return account;
    memset(account, 0, size);
    account->name = strdup(name);
    if (!account->name) {
        free(account);
        return nullptr;
    }
    account->older = book->newest;
    account->next = book->buckets[bucket_for(name)];
    book->buckets[bucket_for(name)] = book->newest = account;
    return account;
}

void book_total(const struct book *book, struct account *account, size_t count, uint64_t *totals)
{
    memset(totals, 0, count * sizeof *totals);
    for (unsigned page = 0; account && page < book->pages; page++)
        for (size_t i = 0; i < count; i++)
            totals[i] += book_page(book, account, page)[i];
}
