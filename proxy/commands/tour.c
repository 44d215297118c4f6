#include "proxy/commands/tour.h"

#include "runtime/loop.h"

#include <libpq-fe.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CONTEXT "-c ground.ctx.customer_id=c1"
#define MATCH "-c ground.match=customer_id=ctx.customer_id,status=delivered"
#define ORDER(id) "SELECT * FROM orders WHERE order_id = '" id "'"
#define REFUND(id, amount)                                                     \
    "SELECT verdict FROM ground.require('issue_refund', '{\"order_id\": \"" id \
    "\", \"amount\": " amount "}')"

const char tour_database[] =
    "CREATE TABLE orders (order_id TEXT PRIMARY KEY, customer_id TEXT NOT NULL,"
    "                     status TEXT NOT NULL, refundable_balance DECIMAL(10, 2) NOT NULL);"
    "INSERT INTO orders VALUES ('o1', 'c1', 'delivered', 49.99), ('o2', 'c2', 'delivered', 120.25),"
    "                          ('o3', 'c1', 'shipped', 15.75), ('o4', 'c1', 'delivered', 899.95);";

const char tour_rules[] = "rules:\n"
                          "  issue_refund:\n"
                          "    policy: [amount > 0, amount <= 200]\n"
                          "    args:\n"
                          "      order_id:\n"
                          "        ground:\n"
                          "          checks:\n"
                          "            - source: " TOUR_SOURCE "\n"
                          "              query: SELECT * FROM orders WHERE order_id = %(value)s\n"
                          "              match:\n"
                          "                - {column: customer_id, ctx: customer_id}\n"
                          "                - {column: status, value: delivered}\n"
                          "                - {column: refundable_balance, op: gte, arg: amount}\n";

enum {
    LABEL_COLUMN = 5,
    MESSAGE_COLUMN = 14,
    MESSAGE_WIDTH = 74,
};

/* Each is a terminal's code for that style. */
enum style {
    STYLE_BOLD = 1,
    STYLE_FAINT = 2,
    STYLE_RED = 31,
    STYLE_GREEN = 32,
    STYLE_YELLOW = 33,
    STYLE_CYAN = 36,
};

struct step {
    const char *story;
    const char *statement;
    const char *sqlstate; /* that it should end with; "" for success */
};

/* What one connection shows. */
static const struct chapter {
    const char *title;
    const char *options;
    const char *exhibit;  /* or NULL */
    struct step steps[4]; /* they end with one that has no story */
} chapters[] = {
    {"Results must match what the host put in the connection string",
     CONTEXT " " MATCH,
     "options=\"" CONTEXT "\n         " MATCH "\"\n",
     {{"Customer c1 asks about an order of their own.", ORDER("o1"), ""},
      {"The model names someone else's order.", ORDER("o2"), SQLSTATE_BLOCKED}}},
    {"A rule judges a whole action against live data",
     CONTEXT,
     tour_rules,
     {{"A refund within the balance.", REFUND("o1", "49.99"), ""},
      {"One cent more.", REFUND("o1", "50.00"), SQLSTATE_BLOCKED},
      {"True, but large enough to need a person.", REFUND("o4", "500.00"), SQLSTATE_HELD}}},
    {"Nothing can write, or run past its deadline",
     "",
     nullptr,
     {{"The model tries a shortcut.", "UPDATE orders SET refundable_balance = 1000",
       SQLSTATE_READ_ONLY},
      {"A query that would never end.",
       "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n",
       SQLSTATE_CANCELED},
      {"The connection still works, and the data is as it was.", ORDER("o1"), ""}}},
};

static const struct outcome {
    const char *sqlstate;
    const char *label;
    enum style style;
} outcomes[] = {
    {"", "ALLOWED", STYLE_GREEN},
    {SQLSTATE_BLOCKED, "BLOCKED", STYLE_RED},
    {SQLSTATE_HELD, "HELD", STYLE_YELLOW},
    {SQLSTATE_READ_ONLY, "REFUSED", STYLE_RED},
    {SQLSTATE_CANCELED, "STOPPED", STYLE_YELLOW},
    {nullptr, "FAILED", STYLE_RED},
};

static void print_styled(enum style style, const char *text)
{
    if (report_is_styled(STDOUT_FILENO))
        printf("\033[%dm%s\033[0m", (int)style, text);
    else
        printf("%s", text);
}

static void print_exhibit(const char *text)
{
    printf("\n");
    while (*text) {
        char line[128];
        int size = (int)strcspn(text, "\n");
        (void)snprintf(line, sizeof(line), "   %.*s", size, text);
        print_styled(STYLE_FAINT, line);
        printf("\n");
        text += size + 1;
    }
}

/* Prints the words of a message in the column beside an outcome's label. */
static void print_wrapped(const char *text, int used)
{
    while (*text) {
        int size = (int)strcspn(text, " ");
        if (used + size > MESSAGE_WIDTH) {
            printf("\n%*s", MESSAGE_COLUMN, "");
            used = 0;
        }
        used += printf("%.*s ", size, text);
        text += size + (text[size] != '\0');
    }
}

static void print_outcome(const PGresult *result, const char *sqlstate, int64_t microseconds)
{
    const struct outcome *outcome = outcomes;
    while (outcome->sqlstate && strcmp(outcome->sqlstate, sqlstate) != 0)
        outcome++;
    printf("%*s", LABEL_COLUMN, "");
    print_styled(outcome->style, outcome->label);
    printf("%*s", MESSAGE_COLUMN - LABEL_COLUMN - (int)strlen(outcome->label), "");
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (*sqlstate)
        print_wrapped(message ? message : "the connection was lost", printf("%s: ", sqlstate));
    for (int i = 0; PQntuples(result) > 0 && i < PQnfields(result); i++)
        printf("%s=%s ", PQfname(result, i), PQgetvalue(result, 0, i));
    char duration[32];
    (void)snprintf(duration, sizeof(duration), "(%.1f ms)", (double)microseconds / 1000);
    print_styled(STYLE_FAINT, duration);
    printf("\n");
}

static bool take_step(PGconn *connection, const struct step *step)
{
    printf("\n   %s\n     ", step->story);
    print_styled(STYLE_CYAN, step->statement);
    printf("\n");
    (void)fflush(stdout);
    int64_t start = clock_monotonic();
    PGresult *result = PQexec(connection, step->statement);
    int64_t duration = clock_monotonic() - start;
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (!sqlstate)
        sqlstate = PQresultStatus(result) == PGRES_TUPLES_OK ? "" : SQLSTATE_CONNECTION_FAILURE;
    print_outcome(result, sqlstate, duration);
    bool expected = strcmp(sqlstate, step->sqlstate) == 0 && (*sqlstate || PQntuples(result) == 1);
    PQclear(result);
    if (!expected)
        printf("     That is not what should have happened.\n");
    return expected;
}

/* Everything is spelled out, since libpq would take the rest from the user's PG* variables. */
static PGconn *log_in(const struct single *single, const struct server_address *address,
                      const char *options)
{
    char settings[1024];
    (void)snprintf(settings, sizeof(settings),
                   "host=%s hostaddr=%s port=%u dbname=%s user=" SINGLE_USER " password=%s "
                   "options='%s' sslmode=disable gssencmode=disable channel_binding=disable "
                   "client_encoding=UTF8 target_session_attrs=any connect_timeout=10",
                   address->host, address->host, address->port, single->source, single->password,
                   options);
    return PQconnectdb(settings);
}

static bool take_steps(PGconn *connection, const struct chapter *chapter)
{
    if (PQstatus(connection) != CONNECTION_OK) {
        printf("\n   %s", PQerrorMessage(connection));
        return false;
    }
    bool ok = true;
    for (const struct step *step = chapter->steps; step->story; step++)
        ok &= take_step(connection, step);
    return ok;
}

bool tour_run(const struct single *single, const struct server_address *address)
{
    printf("\nGroundwire is serving a SQLite billing database on %s:%u.\n"
           "What follows goes through a real PostgreSQL connection.\n",
           address->host, address->port);
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(chapters); i++) {
        printf("\n%zu. ", i + 1);
        print_styled(STYLE_BOLD, chapters[i].title);
        printf("\n");
        if (chapters[i].exhibit)
            print_exhibit(chapters[i].exhibit);
        PGconn *connection = log_in(single, address, chapters[i].options);
        ok &= take_steps(connection, &chapters[i]);
        PQfinish(connection);
    }
    return ok;
}

void tour_invite(struct slice url)
{
    printf("\n");
    print_styled(STYLE_BOLD, "Your turn");
    printf(
        "\n\nIn another terminal:\n\n"
        "psql %.*s -c 'SELECT * FROM orders'\n\n"
        "The Source is SQLite, so in place of \\d, use SELECT sql FROM sqlite_master.\n\n"
        "In Python:\n\n"
        "import psycopg\n"
        "db = psycopg.connect(\"%.*s\",\n"
        "    options=\"" CONTEXT " " MATCH "\")\n"
        "print(db.execute(\"SELECT * FROM orders WHERE order_id = %%s\", [\"o1\"]).fetchone())\n\n",
        SLICE_ARGS(url), SLICE_ARGS(url));
}
