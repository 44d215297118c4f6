/* The report for a terminal: a table and a histogram, with a column for each connection string. */
#include "proxy/bench/phrase.h"

enum {
    NAME_WIDTH = 12,
    VALUE_WIDTH = 12,
    BAR_WIDTH = 15,
    COLUMN_WIDTH = 22,
    LINE_WIDTH = 100,
    MOST_BANDS = 16,
};

/* Each is a terminal's code for that style. */
enum ink {
    INK_PLAIN = 0,
    INK_BOLD = 1,
    INK_FAINT = 2,
    INK_RED = 31,
    INK_GREEN = 32,
    INK_YELLOW = 33,
    INK_BLUE = 34,
    INK_MAGENTA = 35,
    INK_CYAN = 36,
};

static const enum ink bar_inks[] = {INK_BLUE, INK_MAGENTA, INK_CYAN, INK_YELLOW};

struct screen {
    struct buffer *out;
    const struct scoreboard *board;
    bool colour;
    size_t column; /* that the line has reached */
};

/* The histogram's rows, as indexes for latencies_edge(). */
struct bands {
    unsigned first;
    unsigned last;
    unsigned stride;
};

static void put_from(struct screen *screen, size_t column, enum ink ink, const char *text)
{
    if (!*text)
        return;
    for (; screen->column < column; screen->column++)
        buffer_put_u8(screen->out, ' ');
    if (screen->colour && ink != INK_PLAIN)
        buffer_printf(screen->out, "\033[%dm%s\033[0m", (int)ink, text);
    else
        buffer_put(screen->out, slice_of(text));
    screen->column += phrase_width(text);
}

static void put_until(struct screen *screen, size_t column, enum ink ink, const char *text)
{
    size_t width = phrase_width(text);
    put_from(screen, column > width ? column - width : 0, ink, text);
}

static void end_line(struct screen *screen)
{
    buffer_put_u8(screen->out, '\n');
    screen->column = 0;
}

static void put_line(struct screen *screen, enum ink ink, const char *text)
{
    put_from(screen, 0, ink, text);
    end_line(screen);
}

static size_t column_of(size_t index)
{
    return NAME_WIDTH + (index * COLUMN_WIDTH);
}

static void put_heading(struct screen *screen, const char *title)
{
    end_line(screen);
    put_from(screen, 0, INK_BOLD, title);
    for (size_t i = 0; i < screen->board->count; i++) {
        struct phrase label = phrase_line(screen->board->scores[i].label, COLUMN_WIDTH - 1);
        size_t width = phrase_width(label.text);
        size_t indent = *title || width > VALUE_WIDTH ? 0 : VALUE_WIDTH - width;
        put_from(screen, column_of(i) + indent, INK_BOLD, label.text);
    }
    end_line(screen);
    while (screen->column < column_of(screen->board->count) - 1)
        put_from(screen, 0, INK_PLAIN, "─");
    end_line(screen);
}

static void put_measure(struct screen *screen, const struct score_measure *measure)
{
    put_from(screen, 0, INK_PLAIN, measure->name);
    for (size_t i = 0; i < screen->board->count; i++) {
        double ratio = scoreboard_ratio(screen->board, i, measure);
        enum ink ink = ratio > 1.05 ? INK_GREEN : ratio < 0.95 ? INK_RED : INK_FAINT;
        put_until(screen, column_of(i) + VALUE_WIDTH, INK_PLAIN,
                  phrase_value(&screen->board->scores[i], measure).text);
        put_from(screen, column_of(i) + VALUE_WIDTH + 2, ink, phrase_ratio(ratio).text);
    }
    end_line(screen);
}

/* A row of the counter at that offset in each score. */
static void put_counts(struct screen *screen, const char *name, size_t offset, enum ink if_any)
{
    put_from(screen, 0, INK_PLAIN, name);
    for (size_t i = 0; i < screen->board->count; i++) {
        uint64_t count = 0;
        memcpy(&count, (const char *)&screen->board->scores[i] + offset, sizeof count);
        put_until(screen, column_of(i) + VALUE_WIDTH, count ? if_any : INK_PLAIN,
                  phrase_count(count).text);
    }
    end_line(screen);
}

static void put_table(struct screen *screen)
{
    put_heading(screen, "");
    for (size_t i = 0; i < SCORE_MEASURES; i++)
        put_measure(screen, &score_measures[i]);
    put_counts(screen, "checks", offsetof(struct score, latencies.count), INK_PLAIN);
    put_counts(screen, "errors", offsetof(struct score, errors), INK_RED);
    if (screen->board->workload.rate > 0)
        put_counts(screen, "never sent", offsetof(struct score, unsent), INK_RED);
    if (screen->board->count > 1)
        put_line(screen, INK_FAINT, "Ratios are to the first column. Above 1 is better.");
}

/* A stride of 0 means that there is nothing to draw. */
static struct bands bands_of(const struct scoreboard *board)
{
    uint64_t least = UINT64_MAX;
    uint64_t most = 0;
    for (size_t i = 0; i < board->count; i++) {
        const struct latencies *latencies = &board->scores[i].latencies;
        if (latencies->count && latencies->least < least)
            least = latencies->least;
        if (latencies->most > most)
            most = latencies->most;
    }
    if (least > most)
        return (struct bands){};
    struct bands bands = {latencies_edge_below(least), latencies_edge_below(most), 1};
    while (bands.stride < 3 && (bands.last - bands.first) / bands.stride >= MOST_BANDS)
        bands.stride++;
    bands.first -= bands.first % bands.stride;
    return bands;
}

static double share_of(const struct score *score, unsigned edge, unsigned stride)
{
    uint64_t count =
        latencies_between(&score->latencies, latencies_edge(edge), latencies_edge(edge + stride));
    return count ? (double)count / (double)score->latencies.count : 0;
}

static double largest_share(const struct scoreboard *board, struct bands bands)
{
    double largest = 0;
    for (unsigned edge = bands.first; edge <= bands.last; edge += bands.stride)
        for (size_t i = 0; i < board->count; i++) {
            double share = share_of(&board->scores[i], edge, bands.stride);
            largest = share > largest ? share : largest;
        }
    return largest;
}

/* Never rounds down to nothing: the rare slow checks are what a histogram is read for. */
static void put_bar(struct screen *screen, size_t index, double share, double largest)
{
    static const char *const eighths[] = {"▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    enum ink ink = bar_inks[index % COUNT_OF(bar_inks)];
    size_t length = (size_t)(share / largest * ((8 * BAR_WIDTH) - 1));
    for (size_t i = 0; i <= length / 8; i++)
        put_from(screen, column_of(index), ink, eighths[i < length / 8 ? 7 : length % 8]);
    put_from(screen, screen->column + 1, INK_FAINT,
             share < 0.001 ? "<0.1%"
                           : phrase_format("%.*f%%", share < 0.0995 ? 1 : 0, 100 * share).text);
}

static void put_histogram(struct screen *screen, struct bands bands)
{
    double largest = largest_share(screen->board, bands);
    put_heading(screen, "latency");
    for (unsigned edge = bands.first; edge <= bands.last; edge += bands.stride) {
        struct phrase limit = phrase_duration((double)latencies_edge(edge + bands.stride));
        put_from(screen, 0, INK_FAINT, "<");
        put_until(screen, NAME_WIDTH - 3, INK_PLAIN, limit.text);
        for (size_t i = 0; i < screen->board->count; i++) {
            double share = share_of(&screen->board->scores[i], edge, bands.stride);
            if (share > 0)
                put_bar(screen, i, share, largest);
        }
        end_line(screen);
    }
}

static void put_failures(struct screen *screen, const struct score *score)
{
    if (!score->errors)
        return;
    end_line(screen);
    put_line(screen, INK_BOLD,
             phrase_format("Errors from %s", phrase_line(score->label, LINE_WIDTH).text).text);
    for (size_t i = 0; i < SCORE_FAILURE_KINDS && score->failures[i].count; i++) {
        const struct score_failure *failure = &score->failures[i];
        put_until(screen, NAME_WIDTH - 3, INK_RED, phrase_count(failure->count).text);
        put_from(screen, NAME_WIDTH, INK_PLAIN, phrase_line(failure->first.sqlstate, 6).text);
        put_from(screen, screen->column + 1, INK_PLAIN,
                 phrase_line(failure->first.message, 2 * LINE_WIDTH).text);
        end_line(screen);
    }
}

void scoreboard_put_text(struct buffer *out, const struct scoreboard *board, bool colour)
{
    struct screen screen = {out, board, colour};
    put_line(&screen, INK_CYAN, phrase_line(board->workload.query, LINE_WIDTH).text);
    put_line(&screen, INK_FAINT, phrase_workload(&board->workload).text);
    put_table(&screen);
    struct bands bands = bands_of(board);
    if (bands.stride)
        put_histogram(&screen, bands);
    for (size_t i = 0; i < board->count; i++)
        put_failures(&screen, &board->scores[i]);
}
