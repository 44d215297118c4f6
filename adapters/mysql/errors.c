#include "adapters/mysql/connection.h"

#include <errmsg.h>
#include <limits.h>
#include <stdlib.h>

/* The server's own SQLSTATE serves for the rest. */
static const struct {
    const char *sqlstate;
    unsigned codes[9];
} translations[] = {
    {"42P01", {1051, 1109, 1146}},
    {"42703", {1054}},
    {"42702", {1052}},
    {"42803", {1055, 1111, 1140}},
    {SQLSTATE_UNDEFINED_FUNCTION, {1305, 1318, 1582, 1630}},
    {SQLSTATE_SYNTAX, {1064, 1149}},
    {SQLSTATE_NOT_PERMITTED, {1044, 1142, 1143, 1227, 1370}},
    {SQLSTATE_BAD_AUTHORIZATION, {1045, 1698}},
    {SQLSTATE_NO_DATABASE, {1049}},
    {SQLSTATE_READ_ONLY, {1290, 1792}},
    {SQLSTATE_CANCELED, {1317, 1969, 3024}},
    {SQLSTATE_UNSUPPORTED, {1235, 1295}},
    {SQLSTATE_BAD_TEXT, {1292, 1525}},
    {SQLSTATE_PAST_LIMIT, {1116, 1117, 1390, 1436, 1473}},
    {SQLSTATE_TOO_MANY_CONNECTIONS, {1040, 1203, 1226}},
    {SQLSTATE_OUT_OF_MEMORY, {CR_OUT_OF_MEMORY}},
    {SQLSTATE_CONNECTION_FAILURE, {1053, 1927, 4031}},
    {"55P03", {1205}},
};

/* Every other warning fails its statement. */
static const unsigned harmless_warnings[] = {
    1287, 1681, 3719, 3778, 4095, /* deprecated syntax */
    1142, 1143, 1356, 1370, 1449, /* a catalog lists a view that this login cannot open */
    1365,                         /* division by zero gave NULL */
};

static bool is_among(unsigned code, const unsigned *codes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (code && codes[i] == code)
            return true;
    }
    return false;
}

static const char *sqlstate_of(unsigned code, const char *own)
{
    for (size_t i = 0; i < COUNT_OF(translations); i++) {
        if (is_among(code, translations[i].codes, COUNT_OF(translations[i].codes)))
            return translations[i].sqlstate;
    }
    if (code == 0 || (code >= CR_MIN_ERROR && code <= CR_MAX_ERROR))
        return SQLSTATE_CONNECTION_FAILURE;
    return strcmp(own, "HY000") == 0 ? SQLSTATE_BAD_DATA : own;
}

bool errors_translate(MYSQL *server, MYSQL_STMT *statement, struct error *error)
{
    /* A failed fetch leaves its error with the connection. */
    bool own = statement && mysql_stmt_errno(statement);
    unsigned code = own ? mysql_stmt_errno(statement) : mysql_errno(server);
    const char *message = own ? mysql_stmt_error(statement) : mysql_error(server);

    /* Some of the library's allocations fail without saying so. */
    if (code == 0)
        return error_no_memory(error);
    error_set(error,
              sqlstate_of(code, own ? mysql_stmt_sqlstate(statement) : mysql_sqlstate(server)),
              "%s", slice_is_utf8(slice_of(message)) ? message : "the source reported an error");
    if (strcmp(error->sqlstate, SQLSTATE_READ_ONLY) == 0)
        error_hint(error, "Only read the data, with SELECT and functions that write nothing.");
    return error_detail(error, "This is MySQL's error %u.", code);
}

/* The warning's own text would quote the value. */
static bool refuse_warning(unsigned code, struct error *error)
{
    error_set(error, SQLSTATE_BAD_TEXT,
              "the source cut or converted a value, so the result may be wrong");
    if (code)
        error_detail(error, "This is MySQL's warning %u.", code);
    return error_hint(error, "Compare numbers with numbers, text with quoted text, and dates with "
                             "valid dates. Make any other conversion explicit.");
}

/*
 * mysql_warning_count() knows only of those before the first row. The full count is in the packet
 * that ends the rows, which the library has just read and passed over.
 */
unsigned errors_count_after_rows(const MYSQL *server)
{
    enum {
        END_OF_ROWS = 0xfe
    };
    const unsigned char *packet = server->net.read_pos;

    return packet[0] == END_OF_ROWS ? packet[1] + 256U * packet[2] : UINT_MAX;
}

bool errors_check_warnings(MYSQL *server, unsigned count, struct error *error)
{
    unsigned unexplained = count;
    unsigned harmful = 0;

    if (unexplained == 0)
        return true;
    MYSQL_RES *warnings =
        mysql_query(server, "SHOW WARNINGS") ? nullptr : mysql_store_result(server);
    if (!warnings)
        return errors_translate(server, nullptr, error);
    for (MYSQL_ROW row; mysql_num_fields(warnings) > 1 && (row = mysql_fetch_row(warnings));) {
        unsigned code = row[1] ? (unsigned)strtoul(row[1], nullptr, 10) : 0;
        if (!slice_is(slice_of(row[0]), "Note") &&
            !is_among(code, harmless_warnings, COUNT_OF(harmless_warnings)))
            harmful = code;
        else if (unexplained)
            unexplained--;
    }
    mysql_free_result(warnings);
    return (!harmful && !unexplained) || refuse_warning(harmful, error);
}
