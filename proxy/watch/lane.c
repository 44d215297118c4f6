#include "proxy/watch/lane.h"

/* How many of `size` bytes at a position come before the lane wraps round. */
static size_t before_end(uint64_t position, size_t size)
{
    size_t room = LANE_BYTES - position % LANE_BYTES;
    return size < room ? size : room;
}

static uint64_t copy_in(struct lane *lane, uint64_t position, const void *bytes, size_t size)
{
    size_t first = before_end(position, size);

    memcpy(lane->bytes + position % LANE_BYTES, bytes, first);
    if (first < size)
        memcpy(lane->bytes, (const char *)bytes + first, size - first);
    return position + size;
}

static uint64_t copy_out(const struct lane *lane, uint64_t position, void *bytes, size_t size)
{
    size_t first = before_end(position, size);

    memcpy(bytes, lane->bytes + position % LANE_BYTES, first);
    if (first < size)
        memcpy((char *)bytes + first, lane->bytes, size - first);
    return position + size;
}

/* Not within a character of UTF-8, which has at most three bytes after its first. */
static size_t cut_size(struct slice text)
{
    size_t size = ENTRY_TEXT_BYTES;

    if (text.size <= size)
        return text.size;
    while (size > ENTRY_TEXT_BYTES - 3 && (text.data[size] & 0xC0) == 0x80)
        size--;
    return size;
}

bool lane_put(struct lane *lane, struct audit_entry entry)
{
    uint64_t position = lane->put;
    uint64_t used = position - lane->taken;
    size_t size = sizeof entry;

    entry.cut = entry.texts[ENTRY_STATEMENT].size > ENTRY_TEXT_BYTES;
    for (size_t i = 0; i < ENTRY_TEXTS; i++) {
        entry.texts[i].size = cut_size(entry.texts[i]);
        size += entry.texts[i].size;
    }
    if (size > LANE_BYTES - used) {
        counter_add(&lane->refused, 1);
        return false;
    }
    position = copy_in(lane, position, &entry, sizeof entry);
    for (size_t i = 0; i < ENTRY_TEXTS; i++)
        if (entry.texts[i].size)
            position = copy_in(lane, position, entry.texts[i].data, entry.texts[i].size);
    lane->put = position;
    return used < LANE_BYTES / 2 && used + size >= LANE_BYTES / 2;
}

bool lane_is_empty(const struct lane *lane)
{
    return lane->taken == lane->put;
}

void lane_take(struct lane *lane, struct parcel *parcel)
{
    uint64_t position = copy_out(lane, lane->taken, &parcel->entry, sizeof parcel->entry);

    for (size_t i = 0; i < ENTRY_TEXTS; i++) {
        parcel->entry.texts[i].data = parcel->texts[i];
        if (parcel->entry.texts[i].size)
            position = copy_out(lane, position, parcel->texts[i], parcel->entry.texts[i].size);
    }
    lane->taken = position;
}
