#include "proxy/bench/latencies.h"

static size_t bucket_of(uint64_t value)
{
    size_t shift = 0;
    while (value >> shift >= 2 * LATENCY_STEPS)
        shift++;
    size_t bucket = (shift * LATENCY_STEPS) + (size_t)(value >> shift);
    return bucket < LATENCY_BUCKETS ? bucket : LATENCY_BUCKETS - 1;
}

/* What stands for a bucket's values: its middle, kept within what was seen. */
static uint64_t value_of(const struct latencies *latencies, size_t bucket)
{
    size_t shift = bucket < 2 * LATENCY_STEPS ? 0 : (bucket / LATENCY_STEPS) - 1;
    uint64_t middle = ((2 * (uint64_t)(bucket - (shift * LATENCY_STEPS)) + 1) << shift) / 2;
    if (middle < latencies->least)
        return latencies->least;
    return middle < latencies->most ? middle : latencies->most;
}

void latencies_add(struct latencies *latencies, uint64_t microseconds)
{
    if (!latencies->count || microseconds < latencies->least)
        latencies->least = microseconds;
    if (microseconds > latencies->most)
        latencies->most = microseconds;
    latencies->count++;
    latencies->sum += microseconds;
    latencies->buckets[bucket_of(microseconds)]++;
}

uint64_t latencies_quantile(const struct latencies *latencies, unsigned thousandths)
{
    uint64_t rank = (latencies->count * thousandths + 999) / 1000;
    if (rank >= latencies->count)
        return latencies->most;
    size_t bucket = 0;
    for (uint64_t seen = latencies->buckets[0]; seen < rank; seen += latencies->buckets[bucket])
        bucket++;
    return value_of(latencies, bucket);
}

uint64_t latencies_between(const struct latencies *latencies, uint64_t low, uint64_t high)
{
    uint64_t count = 0;
    for (size_t bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
        uint64_t value = value_of(latencies, bucket);
        if (value >= low && value < high)
            count += latencies->buckets[bucket];
    }
    return count;
}

uint64_t latencies_edge(unsigned index)
{
    static const uint64_t decade[] = {10, 15, 20, 30, 50, 70};
    uint64_t edge = index ? decade[index % COUNT_OF(decade)] : 0;
    for (; index >= COUNT_OF(decade); index -= (unsigned)COUNT_OF(decade))
        edge *= 10;
    return edge;
}

unsigned latencies_edge_below(uint64_t microseconds)
{
    unsigned index = 0;
    while (latencies_edge(index + 1) <= microseconds)
        index++;
    return index;
}
