/* What the instruments show. From any thread; all counts are since the process started. */
#pragma once

#include "policy/rules/trial.h"
#include "proxy/config/config.h"

struct staff;

enum health {
    HEALTH_UNKNOWN,
    HEALTH_HEALTHY,
    HEALTH_FAILING,
};

extern const char *const health_names[];

/* Why a connection or a request failed. */
enum trouble {
    TROUBLE_CONNECTION,
    TROUBLE_AUTHENTICATION,
    TROUBLE_CONFIGURATION,
    TROUBLE_TIMEOUT,
    TROUBLE_SERVER,
    /* These say nothing against the Source. */
    TROUBLE_POOL,
    TROUBLE_CLIENT_TIMEOUT,
    TROUBLE_STATEMENT,
    TROUBLE_COUNT,
};

extern const char *const trouble_names[];

enum {
    HISTOGRAM_BOUNDS = 16
};

/* In microseconds, rising. */
extern const int64_t histogram_bounds[HISTOGRAM_BOUNDS];

struct histogram {
    uint64_t counts[HISTOGRAM_BOUNDS + 1]; /* each up to its bound; the last is for the rest */
    uint64_t total_us;
};

uint64_t histogram_count(const struct histogram *histogram);
/* An estimate, in microseconds, for a fraction such as 0.95; or -1 if it is empty. */
int64_t histogram_percentile(const struct histogram *histogram, double fraction);

struct source_reading {
    enum health health;
    int64_t last_check;     /* by clock_wall(); 0 while the health is unknown */
    const char *error_type; /* static; NULL unless it is failing */
    struct histogram latency;
    struct histogram waits; /* for a connection */
    uint64_t errors[TROUBLE_COUNT];
    uint64_t all_errors;
    uint64_t connections; /* opened */
    uint64_t failed_connections;
};

struct source_reading source_reading_of(const struct staff *staff, const struct source *source);

/* By `enum verdict`. In monitor mode, they count what the rule would have answered. */
struct rule_reading {
    uint64_t verdicts[3];
};

/* For a configured rule; or, for "", all the rules that connections brought. */
struct rule_reading rule_reading_of(const struct staff *staff, const char *name);

/* What the proxy as a whole counts. */
enum tally_kind {
    TALLY_LOGINS_OK,
    TALLY_LOGINS_REFUSED,
    TALLY_STATEMENTS_OK,
    TALLY_STATEMENTS_FAILED,
    TALLY_REFUSED_READ_ONLY,
    TALLY_REFUSED_PERMISSION,
    TALLY_REFUSED_LIMIT,
    TALLY_REFUSED_UNSUPPORTED,
    TALLY_MATCHES_ALLOWED,
    TALLY_MATCHES_BLOCKED,
    TALLY_RELOADS_OK,
    TALLY_RELOADS_FAILED,
    TALLY_COUNT,
};

struct proxy_reading {
    uint64_t tallies[TALLY_COUNT];
    uint64_t dropped_lines; /* of the audit log */
};

struct proxy_reading proxy_reading_of(const struct staff *staff);

enum {
    ACTIVITY_ENTRIES = 500
};

/*
 * Appends a JSON array of the audit log's latest entries whose "seq" is above `after`, oldest
 * first. Each has "seq", "time", "event" (login, statement, refusal, verdict, configuration,
 * console or dropped) and "outcome" (ok, error, refused; or allow, hold, block). Where they apply,
 * it has "user", "address", "source", "rule", "mode", "reason", "sqlstate", "duration_ms" and
 * "statement".
 */
void activity_put(const struct staff *staff, uint64_t after, struct buffer *out);
