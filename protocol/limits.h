/* What one client may send or make the proxy keep. Past a limit comes SQLSTATE 54000. */
#pragma once

enum {
    LIMIT_STARTUP_BYTES = 64 << 10,
    LIMIT_STATEMENT_BYTES = 1 << 20,
    LIMIT_MESSAGE_BYTES = 16 << 20,
    LIMIT_HELD_BYTES = 16 << 20,    /* rows held for a match or a row limit, and HTTP bodies */
    LIMIT_ROW_BYTES = 1 << 30,      /* one message from a Source: PostgreSQL's own limit */
    LIMIT_SESSION_BYTES = 64 << 20, /* a client's statements, portals and savepoints */
    LIMIT_PREPARED_STATEMENTS = 10000,
    LIMIT_PORTALS = 1000,
    LIMIT_SAVEPOINTS = 10000,
    LIMIT_SETTINGS = 200,
    LIMIT_SETTINGS_BYTES = 64 << 10,   /* all of a client's */
    LIMIT_BACKLOG_BYTES = 512 << 20,   /* a worker's unread rows and unfinished messages */
    LIMIT_UNCOUNTED_BYTES = 256 << 10, /* a client with no more than this adds nothing to that */
};
