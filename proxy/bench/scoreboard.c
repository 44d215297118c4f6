#include "proxy/bench/scoreboard.h"

#include <stdlib.h>

const struct score_measure score_measures[SCORE_MEASURES] = {
    {"throughput", 0}, {"p50", 500}, {"p90", 900}, {"p99", 990}, {"p99.9", 999},
};

void score_fail(struct score *score, const struct error *error)
{
    score->errors++;
    for (size_t i = 0; i < SCORE_FAILURE_KINDS; i++) {
        struct score_failure *failure = &score->failures[i];
        if (!failure->count)
            failure->first = *error;
        if (strcmp(failure->first.sqlstate, error->sqlstate) == 0) {
            failure->count++;
            return;
        }
    }
}

static int compare_rates(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_turn(const struct score *score)
{
    double sorted[BENCH_MOST_ROUNDS];
    size_t count = score->turn_count;
    if (!count)
        return 0;
    memcpy(sorted, score->turns, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_rates);
    return (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
}

double score_value(const struct score *score, const struct score_measure *measure)
{
    if (!measure->thousandths)
        return median_turn(score);
    return (double)latencies_quantile(&score->latencies, measure->thousandths);
}

double scoreboard_ratio(const struct scoreboard *board, size_t index,
                        const struct score_measure *measure)
{
    double first = score_value(&board->scores[0], measure);
    double value = score_value(&board->scores[index], measure);
    if (index == 0 || first <= 0 || value <= 0)
        return 0;
    return measure->thousandths ? first / value : value / first;
}
