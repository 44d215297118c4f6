#include "proxy/commands/command.h"

#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>

#define TAKES(option) (1U << (option))

enum {
    /* getopt_long() returns this plus the option's name, clear of any letter. */
    LONG_OPTION = 256,
};

static const struct {
    const char *name;
    char letter;
    const char *argument;
    const char *help;
    bool repeats;
} options[] = {
    [OPTION_CONFIG] = {"config", 'c', "FILE", "the configuration, such as groundwire.ini"},
    [OPTION_LISTEN] = {"listen", 0, "ADDRESS",
                       "with a URL or a path: listen here (127.0.0.1:6433)"},
    [OPTION_PRIVILEGED] = {"allow-privileged-role", 0, nullptr,
                           "with a URL: accept a superuser's login"},
    [OPTION_CONNECT] = {"connect", 0, nullptr,
                        "try each Source, and say what its login could write"},
    [OPTION_LIVE_SOURCES] = {"live-sources", 0, nullptr, "ask the Sources that have no fixture"},
    [OPTION_ONCE] = {"once", 0, nullptr, "exit after the tour"},
    [OPTION_DIRECTORY] = {"directory", 'd', "DIR", "write the files here (the working directory)"},
    [OPTION_RENEW] = {"renew", 0, nullptr, "replace the server certificate, under the same CA"},
    [OPTION_QUERY] = {"query", 'q', "SQL", "the query to time, with $1, $2 and so on"},
    [OPTION_PARAMETER] = {"param", 'p', "VALUE",
                          "the next $n: a value, random:LOW..HIGH or file:PATH", true},
    [OPTION_LABEL] = {"label", 'l', "NAME", "names the next connection string", true},
    [OPTION_CLIENTS] = {"clients", 0, "N", "clients at one time (1)"},
    [OPTION_RECONNECT] = {"reconnect", 0, nullptr, "open a new connection for each check"},
    [OPTION_AUTOCOMMIT] = {"autocommit", 0, nullptr, "send no BEGIN READ ONLY and ROLLBACK"},
    [OPTION_RATE] = {"rate", 0, "N", "checks a second, in all (as many as possible)"},
    [OPTION_ROUNDS] = {"rounds", 0, "N", "turns for each connection string (5)"},
    [OPTION_SECONDS] = {"seconds", 0, "N", "the length of a turn (2)"},
    [OPTION_WARMUP] = {"warmup", 0, "N", "uncounted seconds before each turn (0.5)"},
    [OPTION_JSON] = {"json", 0, "FILE", "also write the figures as JSON; - is stdout"},
    [OPTION_SVG] = {"svg", 0, "FILE", "also draw them as a chart"},
    [OPTION_HELP] = {"help", 'h', nullptr, "show this help"},
};

static const struct command {
    const char *name;
    enum status (*run)(const struct invocation *invocation);
    const char *summary;
    const char *forms[4]; /* NULL-terminated */
    unsigned options;
    int most_operands;
} commands[] = {
    {"serve",
     command_serve,
     "Run the proxy in the foreground",
     {"-c FILE", "postgresql://USER:PASSWORD@HOST/DATABASE", "SQLITE_FILE"},
     TAKES(OPTION_CONFIG) | TAKES(OPTION_LISTEN) | TAKES(OPTION_PRIVILEGED),
     1},
    {"demo",
     command_demo,
     "Take a tour of a sample billing database, then serve it",
     {"[--once]"},
     TAKES(OPTION_ONCE),
     0},
    {"check",
     command_check,
     "List every fault in a configuration",
     {"-c FILE [--connect]"},
     TAKES(OPTION_CONFIG) | TAKES(OPTION_CONNECT),
     0},
    {"test",
     command_test,
     "Run rule tests against fixtures",
     {"-c FILE CASES.yaml [--live-sources]"},
     TAKES(OPTION_CONFIG) | TAKES(OPTION_LIVE_SOURCES),
     1},
    {"bench",
     command_bench,
     "Time a query through one or more connection strings, side by side",
     {"-q SQL [-p VALUE]... [OPTION...] [-l NAME] CONNECTION..."},
     TAKES(OPTION_QUERY) | TAKES(OPTION_PARAMETER) | TAKES(OPTION_LABEL) | TAKES(OPTION_CLIENTS) |
         TAKES(OPTION_RECONNECT) | TAKES(OPTION_AUTOCOMMIT) | TAKES(OPTION_RATE) |
         TAKES(OPTION_ROUNDS) | TAKES(OPTION_SECONDS) | TAKES(OPTION_WARMUP) | TAKES(OPTION_JSON) |
         TAKES(OPTION_SVG),
     INT_MAX},
    {"passwd",
     command_passwd,
     "Make a SCRAM verifier from a password, typed or piped in",
     {"[< PASSWORD_FILE]"},
     0,
     0},
    {"cert",
     command_cert,
     "Make a local CA, and a server certificate for localhost or the hosts named",
     {"[-d DIR] [--renew] [HOST_OR_ADDRESS...]"},
     TAKES(OPTION_DIRECTORY) | TAKES(OPTION_RENEW),
     INT_MAX},
};

const char *option_word(enum option_name option)
{
    return options[option].name;
}

static bool takes(const struct command *command, int option)
{
    return option == OPTION_HELP || (command->options & TAKES(option));
}

static enum status print_overview()
{
    printf("Groundwire is a read-only PostgreSQL proxy that grounds the actions of AI agents.\n\n"
           "Usage: groundwire COMMAND [OPTION...]\n\nCommands:\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-8s %s\n", commands[i].name, commands[i].summary);
    printf("\nOptions:\n"
           "  -h, --help     show this help or, after a command, that command's\n"
           "  -V, --version  show the version\n\n"
           "Exit status: 0 success, 1 failure or a failed check, 2 bad usage or configuration.\n");
    return STATUS_SUCCESS;
}

static void print_option(int option)
{
    if (options[option].letter)
        printf("  -%c, ", options[option].letter);
    else
        printf("      ");
    const char *argument = options[option].argument;
    int width = 22 - (int)strlen(options[option].name);
    printf("--%s %-*s%s\n", options[option].name, width, argument ? argument : "",
           options[option].help);
}

static enum status print_help(const struct command *command)
{
    printf("%s.\n\n", command->summary);
    for (size_t i = 0; command->forms[i]; i++)
        printf("%-6s groundwire %s %s\n", i ? "" : "Usage:", command->name, command->forms[i]);
    printf("\nOptions:\n");
    for (int option = 0; option < OPTION_COUNT; option++)
        if (takes(command, option))
            print_option(option);
    return STATUS_SUCCESS;
}

/* The command's options, in the two forms that getopt_long() wants. */
struct grammar {
    char letters[(2 * OPTION_COUNT) + 2];
    struct option words[OPTION_COUNT + 1];
};

static struct grammar grammar_of(const struct command *command)
{
    struct grammar grammar = {.letters = ":"};
    char *letter = grammar.letters + 1;
    struct option *word = grammar.words;
    for (int option = 0; option < OPTION_COUNT; option++) {
        if (!takes(command, option))
            continue;
        int argument = options[option].argument ? required_argument : no_argument;
        *word++ = (struct option){options[option].name, argument, nullptr, LONG_OPTION + option};
        if (options[option].letter)
            *letter++ = options[option].letter;
        if (options[option].letter && options[option].argument)
            *letter++ = ':';
    }
    return grammar;
}

static enum status take_repeated(struct invocation *invocation, int option)
{
    struct option_values *list = &invocation->repeated[option];
    if (list->count == OPTION_MOST_REPEATS)
        return report_misuse(invocation->command, "option --%s is given more than %d times",
                             options[option].name, OPTION_MOST_REPEATS);
    list->values[list->count++] = optarg;
    return STATUS_SUCCESS;
}

static enum status take_option(struct invocation *invocation, int found, const char *word)
{
    const char *command = invocation->command;
    for (int option = 0; option < OPTION_COUNT; option++) {
        if (found != LONG_OPTION + option && found != options[option].letter)
            continue;
        if (options[option].repeats)
            return take_repeated(invocation, option);
        if (invocation->options[option])
            return report_misuse(command, "option --%s is given twice", options[option].name);
        invocation->options[option] = optarg ? optarg : "";
        return STATUS_SUCCESS;
    }
    if (found == ':')
        return report_misuse(command, "option %s needs a value", word);
    if (optopt > 0 && optopt < LONG_OPTION)
        return report_misuse(command, "%s has no option -%c", command, optopt);
    return report_misuse(command, "%s has no option %.*s", command,
                         (int)strcspn(word, "=") + (optopt != 0), word);
}

static enum status run(const struct command *command, int count, char **words)
{
    struct grammar grammar = grammar_of(command);
    struct invocation invocation = {.command = command->name};
    int found = 0;
    while ((found = getopt_long(count, words, grammar.letters, grammar.words, nullptr)) != -1)
        if (take_option(&invocation, found, words[optind - 1]) != STATUS_SUCCESS)
            return STATUS_MISUSE;
    if (invocation.options[OPTION_HELP])
        return print_help(command);
    invocation.operands = words + optind;
    invocation.operand_count = count - optind;
    if (invocation.operand_count > command->most_operands)
        return report_misuse(command->name, "too many arguments; usage: groundwire %s %s",
                             command->name, command->forms[0]);
    return command->run(&invocation);
}

static enum status refuse_command(const char *name)
{
    const char *names[COUNT_OF(commands) + 1] = {};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        names[i] = commands[i].name;
    if (report_may_be_secret(name))
        return report_misuse(nullptr, "name a command first, as in: groundwire serve URL");
    struct faults faults = {};
    faults_unknown(&faults, 0, "command", name, names);
    report_misuse(nullptr, "%.*s", SLICE_ARGS(slice_trim(buffer_slice(&faults.text))));
    faults_clear(&faults);
    return STATUS_MISUSE;
}

static enum status dispatch(int count, char **words)
{
    if (count < 1)
        return report_misuse(nullptr, "name a command");
    struct slice first = slice_of(words[0]);
    if (slice_is(first, "--version") || slice_is(first, "-V")) {
        printf("groundwire " GROUNDWIRE_VERSION "\n");
        return STATUS_SUCCESS;
    }
    bool wants_help = slice_is(first, "--help") || slice_is(first, "-h") || slice_is(first, "help");
    if (wants_help && count == 1)
        return print_overview();
    const char *name = words[wants_help ? 1 : 0];
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(name, commands[i].name) == 0)
            return wants_help ? print_help(&commands[i]) : run(&commands[i], count, words);
    return refuse_command(name);
}

int main(int argc, char **argv)
{
    (void)signal(SIGPIPE, SIG_IGN);
    enum status status = dispatch(argc - 1, argv + 1);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == STATUS_SUCCESS) {
        perror("groundwire: could not write the output");
        status = STATUS_FAILURE;
    }
    return (int)status;
}
