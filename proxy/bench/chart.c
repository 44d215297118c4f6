/* The report as an SVG image: a group of bars for each measure, for light and dark pages alike. */
#include "proxy/bench/phrase.h"

static constexpr int CHART_WIDTH = 760;
static constexpr int MARGIN = 16;
static constexpr int HEAD_HEIGHT = 56;
static constexpr int TITLE_HEIGHT = 36;
static constexpr int ROW_HEIGHT = 22;
static constexpr int BAR_HEIGHT = 16;
static constexpr int BAR_LEFT = 190;
static constexpr int BAR_LENGTH = 360;
static constexpr int LABEL_CHARACTERS = 24;
static constexpr int QUERY_CHARACTERS = 92;

static const char *const bar_colours[BENCH_MOST_TARGETS] = {
    "#8c959f", "#3987e5", "#1fa67a", "#d98324", "#9a6fe0", "#d9598c", "#2aa5b8", "#a39422",
};

static void put_text(struct buffer *out, double x, size_t y, const char *attributes,
                     const char *text)
{
    buffer_printf(out, "<text x=\"%.1f\" y=\"%zu\"%s>", x, y, attributes);
    for (; *text; text++)
        if (strchr("<>&", *text))
            buffer_printf(out, "&#%d;", *text);
        else
            buffer_put_u8(out, (uint8_t)*text);
    buffer_printf(out, "</text>\n");
}

static double largest_value(const struct scoreboard *board, const struct score_measure *measure)
{
    double largest = 0;
    for (size_t i = 0; i < board->count; i++) {
        double value = score_value(&board->scores[i], measure);
        largest = value > largest ? value : largest;
    }
    return largest;
}

static struct phrase caption_of(const struct scoreboard *board, size_t index,
                                const struct score_measure *measure)
{
    const struct score *score = &board->scores[index];
    double ratio = scoreboard_ratio(board, index, measure);
    uint64_t failed = measure->thousandths ? 0 : score->errors + score->unsent;
    return phrase_format("%s%s%s%s", phrase_value(score, measure).text, ratio > 0 ? " · " : "",
                         phrase_ratio(ratio).text,
                         failed ? phrase_format(" · %s failed", phrase_count(failed).text).text
                                : "");
}

static void put_group(struct buffer *out, const struct scoreboard *board,
                      const struct score_measure *measure, size_t top)
{
    double largest = largest_value(board, measure);
    put_text(out, BAR_LEFT, top + TITLE_HEIGHT - 10, " font-weight=\"600\"",
             measure->thousandths
                 ? phrase_format("Latency, %s (less is better)", measure->name).text
                 : "Checks a second (more is better)");
    for (size_t i = 0; i < board->count; i++) {
        const struct score *score = &board->scores[i];
        size_t y = top + TITLE_HEIGHT + (i * ROW_HEIGHT);
        double length = largest > 0 ? BAR_LENGTH * score_value(score, measure) / largest : 0;
        put_text(out, BAR_LEFT - 10, y + BAR_HEIGHT - 3, " text-anchor=\"end\"",
                 phrase_line(score->label, LABEL_CHARACTERS).text);
        buffer_printf(
            out, "<rect x=\"%d\" y=\"%zu\" width=\"%.1f\" height=\"%d\" rx=\"3\" fill=\"%s\"/>\n",
            BAR_LEFT, y, length, BAR_HEIGHT, bar_colours[i]);
        put_text(out, BAR_LEFT + length + 8, y + BAR_HEIGHT - 3, "",
                 caption_of(board, i, measure).text);
    }
}

void scoreboard_put_svg(struct buffer *out, const struct scoreboard *board)
{
    size_t group_height = TITLE_HEIGHT + (board->count * ROW_HEIGHT);
    size_t height = HEAD_HEIGHT + (SCORE_MEASURES * group_height) + MARGIN;
    buffer_printf(out,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
                  "viewBox=\"0 0 %d %zu\" font-family=\"system-ui, sans-serif\" font-size=\"13\" "
                  "fill=\"#737d89\">\n",
                  CHART_WIDTH, height, CHART_WIDTH, height);
    put_text(out, MARGIN, 26, " font-family=\"ui-monospace, monospace\" font-weight=\"600\"",
             phrase_line(board->workload.query, QUERY_CHARACTERS).text);
    put_text(out, MARGIN, 46, " font-size=\"12\"", phrase_workload(&board->workload).text);
    for (size_t i = 0; i < SCORE_MEASURES; i++)
        put_group(out, board, &score_measures[i], HEAD_HEIGHT + (i * group_height));
    buffer_printf(out, "</svg>\n");
}
