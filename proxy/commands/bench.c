/* The bench command: reads its options, gives each connection string its turns, and reports. */
#include "proxy/bench/phrase.h"
#include "proxy/bench/turn.h"
#include "proxy/bench/vetting.h"
#include "proxy/commands/command.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static constexpr int PROGRESS_WIDTH = 24;
static constexpr int LABEL_SHOWN = 21; /* characters, in the narrowest place */

static_assert(BENCH_MOST_PARAMETERS - OPTION_MOST_REPEATS >= 0, "each --param needs room");

static const struct output {
    enum option_name option;
    void (*put)(struct buffer *out, const struct scoreboard *board);
} outputs[] = {
    {OPTION_JSON, scoreboard_put_json},
    {OPTION_SVG, scoreboard_put_svg},
};

struct benchmark {
    const struct invocation *invocation;
    struct scoreboard board;
    struct bench_target targets[BENCH_MOST_TARGETS];
    FILE *files[COUNT_OF(outputs)];
    bool piped;        /* one of the files is stdout */
    size_t current;    /* the target whose turn it is */
    size_t turns_done; /* by all targets together */
};

/* The values that a numeric option may have. */
struct bounds {
    double fallback;
    double least;
    double most;
    bool whole;
};

static bool read_number(const struct invocation *invocation, enum option_name option,
                        struct bounds bounds, double *number, struct error *error)
{
    const char *text = invocation->options[option];
    char *end = nullptr;
    *number = text ? strtod(text, &end) : bounds.fallback;
    if (!text || (end != text && !*end && *number >= bounds.least && *number <= bounds.most &&
                  (!bounds.whole || floor(*number) == *number)))
        return true;
    return error_set(error, SQLSTATE_BAD_PARAMETER, "--%s takes a %snumber from %.10g to %.10g",
                     option_word(option), bounds.whole ? "whole " : "", bounds.least, bounds.most);
}

static bool read_numbers(const struct invocation *given, struct workload *workload,
                         struct error *error)
{
    double clients = 0;
    double rounds = 0;
    if (!read_number(given, OPTION_CLIENTS, (struct bounds){1, 1, BENCH_MOST_CLIENTS, true},
                     &clients, error) ||
        !read_number(given, OPTION_ROUNDS, (struct bounds){5, 1, BENCH_MOST_ROUNDS, true}, &rounds,
                     error))
        return false;
    workload->clients = (unsigned)clients;
    workload->rounds = (unsigned)rounds;
    return read_number(given, OPTION_SECONDS, (struct bounds){2, 0.01, 3600}, &workload->seconds,
                       error) &&
           read_number(given, OPTION_WARMUP, (struct bounds){0.5, 0, 3600}, &workload->warmup,
                       error) &&
           read_number(given, OPTION_RATE, (struct bounds){0, 0.1, 1e7}, &workload->rate, error);
}

static bool read_workload(const struct invocation *invocation, struct workload *workload,
                          struct error *error)
{
    const struct option_values *forms = &invocation->repeated[OPTION_PARAMETER];
    workload->query = invocation->options[OPTION_QUERY];
    workload->reconnect = invocation->options[OPTION_RECONNECT] != nullptr;
    workload->autocommit = invocation->options[OPTION_AUTOCOMMIT] != nullptr;
    workload->parameter_count = forms->count;
    if (!slice_is_utf8(slice_of(workload->query)))
        return error_set(error, SQLSTATE_BAD_PARAMETER, "the query is not UTF-8 text");
    for (size_t i = 0; i < forms->count; i++)
        if (!bench_parameter_init(&workload->parameters[i], forms->values[i], error))
            return false;
    return read_numbers(invocation, workload, error);
}

/* Puts the label, or else the position, of the target at fault before the message. */
static bool blame(const struct benchmark *benchmark, size_t index, struct error *error)
{
    const char *label = benchmark->board.scores[index].label;

    return *label ? error_prefix(error, "%s", phrase_line(label, SIZE_MAX).text)
                  : error_prefix(error, "target %zu", index + 1);
}

static bool read_targets(struct benchmark *benchmark, struct error *error)
{
    const struct invocation *invocation = benchmark->invocation;
    const struct option_values *labels = &invocation->repeated[OPTION_LABEL];
    struct scoreboard *board = &benchmark->board;
    board->count = (size_t)invocation->operand_count;
    if (labels->count && labels->count != board->count)
        return error_set(error, SQLSTATE_BAD_PARAMETER,
                         "give one --label for each connection string, or none");
    for (size_t i = 0; i < board->count; i++) {
        if (labels->count && strlen(labels->values[i]) > SCORE_LABEL_BYTES)
            return error_set(error, SQLSTATE_BAD_PARAMETER, "a label may have up to %d bytes",
                             SCORE_LABEL_BYTES);
        if (labels->count)
            strcpy(board->scores[i].label, labels->values[i]);
        if (!bench_target_init(&benchmark->targets[i], invocation->operands[i], error))
            return blame(benchmark, i, error);
        /* Takes its password out of the process list. */
        memset(invocation->operands[i], 0, strlen(invocation->operands[i]));
    }
    return true;
}

static bool labels_look_alike(const struct scoreboard *board)
{
    for (size_t i = 0; i < board->count; i++)
        for (size_t j = 0; j < i; j++)
            if (strcmp(phrase_line(board->scores[i].label, LABEL_SHOWN).text,
                       phrase_line(board->scores[j].label, LABEL_SHOWN).text) == 0)
                return true;
    return false;
}

static void number_labels(struct scoreboard *board)
{
    for (size_t i = 0; i < board->count; i++) {
        char *label = board->scores[i].label;
        struct phrase numbered = phrase_format("#%zu %s", i + 1, label);
        (void)snprintf(label, SCORE_LABEL_BYTES + 1, "%.*s", SCORE_LABEL_BYTES, numbered.text);
    }
}

static bool vet_targets(struct benchmark *benchmark, struct error *error)
{
    struct scoreboard *board = &benchmark->board;
    for (size_t i = 0; i < board->count; i++)
        if (!bench_vet(&benchmark->targets[i], &board->workload, board->scores[i].label, error))
            return blame(benchmark, i, error);
    if (labels_look_alike(board))
        number_labels(board);
    for (size_t i = 0; i < board->count; i++)
        if (!benchmark->targets[i].found_rows)
            (void)fprintf(stderr,
                          "WARNING: %s: the query returned no rows when it was tried, so this may "
                          "time only misses\n",
                          phrase_line(board->scores[i].label, SIZE_MAX).text);
    return true;
}

static bool is_same_file(FILE *file, const char *path)
{
    struct stat opened;
    struct stat named;
    return file && path && fstat(fileno(file), &opened) == 0 && S_ISREG(opened.st_mode) &&
           stat(path, &named) == 0 && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

/* Whether a report that has just been opened would replace values, or an earlier report. */
static bool is_taken(const struct benchmark *benchmark, size_t index, const char *path)
{
    const struct workload *workload = &benchmark->board.workload;
    for (size_t i = 0; i < workload->parameter_count; i++)
        if (is_same_file(benchmark->files[index], workload->parameters[i].path))
            return true;
    for (size_t i = 0; i < index; i++)
        if (is_same_file(benchmark->files[i], path))
            return true;
    return false;
}

/* Before the run, so that a bad path wastes none; for appending, so that no old report is lost. */
static bool open_files(struct benchmark *benchmark, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        const char *path = benchmark->invocation->options[outputs[i].option];
        if (!path)
            continue;
        bool piped = strcmp(path, "-") == 0;
        if (piped && benchmark->piped)
            return error_set(error, SQLSTATE_BAD_PARAMETER, "only one report can go to stdout");
        benchmark->piped |= piped;
        benchmark->files[i] = piped ? stdout : fopen(path, "ae");
        if (!benchmark->files[i])
            return error_set(error, SQLSTATE_BAD_PARAMETER, "could not open \"%s\": %s", path,
                             strerror(errno));
        if (is_taken(benchmark, i, path))
            return error_set(error, SQLSTATE_BAD_PARAMETER,
                             "a report needs a file of its own, and \"%s\" is given twice", path);
    }
    return true;
}

static struct phrase name_turn(const struct benchmark *benchmark)
{
    const struct scoreboard *board = &benchmark->board;
    return phrase_format("round %zu of %u, %s", (benchmark->turns_done / board->count) + 1,
                         board->workload.rounds,
                         phrase_line(board->scores[benchmark->current].label, 22).text);
}

static void show_progress(void *context, double done, double checks_a_second)
{
    const struct benchmark *benchmark = context;
    if (!report_is_styled(STDERR_FILENO))
        return;
    double turns = (double)(benchmark->board.count * benchmark->board.workload.rounds);
    double filled = PROGRESS_WIDTH * ((double)benchmark->turns_done + fmax(done, 0)) / turns;
    struct phrase bar = {};
    for (int i = 0; i < PROGRESS_WIDTH; i++)
        bar = phrase_format("%s%s", bar.text, i < filled ? "█" : "░");
    (void)fprintf(stderr, "\r%s %s: %s%s\033[K", bar.text, name_turn(benchmark).text,
                  done <= 0 ? "warming up" : phrase_count((uint64_t)checks_a_second).text,
                  done <= 0 ? "" : "/s");
}

static bool take_turns(struct benchmark *benchmark, struct error *error)
{
    struct scoreboard *board = &benchmark->board;
    for (size_t turn = 0; turn < board->count * board->workload.rounds; turn++) {
        /* Each round starts one further on, so that no target always goes first. */
        size_t index = (turn + turn / board->count) % board->count;
        struct score *score = &board->scores[index];
        benchmark->current = index;
        benchmark->turns_done = turn;
        bool ok = turn_take(&benchmark->targets[index], &board->workload, score, show_progress,
                            benchmark, error);
        if (report_is_styled(STDERR_FILENO))
            (void)fputs("\r\033[K", stderr);
        else if (ok)
            (void)fprintf(stderr, "%s: %.0f/s\n", name_turn(benchmark).text,
                          score->turns[score->turn_count - 1]);
        if (!ok)
            return blame(benchmark, index, error);
    }
    return true;
}

/* Clears the text. */
static bool write_report(FILE *file, struct buffer *text, struct error *error)
{
    struct slice bytes = buffer_slice(text);
    bool ok = !text->failed || error_no_memory(error);
    if (ok && (fwrite(bytes.data, 1, bytes.size, file) != bytes.size || fflush(file) != 0))
        ok = error_set(error, SQLSTATE_INTERNAL, "could not write a report: %s", strerror(errno));
    buffer_clear(text);
    return ok;
}

static bool write_reports(const struct benchmark *benchmark, struct error *error)
{
    FILE *screen = benchmark->piped ? stderr : stdout;
    struct buffer text = {};
    scoreboard_put_text(&text, &benchmark->board, report_is_styled(fileno(screen)));
    bool ok = write_report(screen, &text, error);
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        FILE *file = benchmark->files[i];
        if (!file)
            continue;
        /* A pipe or a device has nothing to cut. */
        if (file != stdout && ftruncate(fileno(file), 0) != 0 && errno != EINVAL)
            return error_set(error, SQLSTATE_INTERNAL, "could not replace a report: %s",
                             strerror(errno));
        outputs[i].put(&text, &benchmark->board);
        ok &= write_report(file, &text, error);
    }
    return ok;
}

static enum status status_of(const struct scoreboard *board)
{
    for (size_t i = 0; i < board->count; i++)
        if (board->scores[i].errors || board->scores[i].unsent)
            return STATUS_FAILURE;
    return STATUS_SUCCESS;
}

static void free_benchmark(struct benchmark *benchmark)
{
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        if (benchmark->files[i] && benchmark->files[i] != stdout)
            (void)fclose(benchmark->files[i]);
    for (size_t i = 0; i < BENCH_MOST_TARGETS; i++)
        bench_target_clear(&benchmark->targets[i]);
    for (size_t i = 0; i < BENCH_MOST_PARAMETERS; i++)
        bench_parameter_clear(&benchmark->board.workload.parameters[i]);
    free(benchmark);
}

enum status command_bench(const struct invocation *invocation)
{
    if (!invocation->options[OPTION_QUERY])
        return report_misuse(invocation->command, "give the query to time with -q SQL");
    struct error error = {};
    if (!bench_check_quoting(invocation->operands, (size_t)invocation->operand_count, &error))
        return report_error(&error);
    if (invocation->operand_count < 1 || invocation->operand_count > BENCH_MOST_TARGETS)
        return report_misuse(invocation->command, "give from 1 to %d connection strings",
                             BENCH_MOST_TARGETS);
    struct benchmark *benchmark = calloc(1, sizeof *benchmark);
    if (!benchmark) {
        error_no_memory(&error);
        return report_error(&error);
    }
    benchmark->invocation = invocation;
    bool ok = read_workload(invocation, &benchmark->board.workload, &error) &&
              read_targets(benchmark, &error) && vet_targets(benchmark, &error) &&
              open_files(benchmark, &error) && take_turns(benchmark, &error) &&
              write_reports(benchmark, &error);
    enum status status = ok ? status_of(&benchmark->board) : report_error(&error);
    free_benchmark(benchmark);
    return status;
}
