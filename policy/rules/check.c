#include "policy/rules/check.h"

#include "policy/rules/member.h"
#include "policy/rules/query.h"
#include "policy/rules/template.h"

#include <stdlib.h>

const char *const verdict_names[] = {"allow", "hold", "block", nullptr};

static const char *const check_keys[] = {
    "source",        "query", "server_version", "path",    "method",   "body",  "select",
    "absent_status", "match", "expect",         "retries", "on_error", nullptr,
};
static const char *const query_keys[] = {"query", "server_version", nullptr};
static const char *const lookup_keys[] = {"path",   "method",        "body",
                                          "select", "absent_status", nullptr};
static const char *const path_keys[] = {"method", "body", "absent_status", nullptr};

static char *copy_text(const char *text, struct faults *faults)
{
    char *copy = text ? strdup(text) : nullptr;

    if (text && !copy)
        faults_no_memory(faults);
    return copy;
}

static void refuse_keys(const struct node *node, const char *const *keys, const char *why,
                        struct faults *faults)
{
    for (; *keys; keys++) {
        const struct node *member = node_get(node, *keys);
        if (member)
            faults_add(faults, member->line, "\"%s\" does not apply to %s", *keys, why);
    }
}

static bool is_short(const struct node *member, const char *text, struct faults *faults)
{
    return strlen(text) <= CHECK_TEXT_BYTES ||
           faults_add(faults, member->line, "%s is longer than %d bytes", member->key,
                      CHECK_TEXT_BYTES);
}

static bool vet_query(const struct check *check, struct error *error)
{
    const struct statement *statement = check->query->statements;

    if (statement->kind == STATEMENT_REFUSED) {
        *error = *statement->refusal;
        return false;
    }
    if (check->query->count > 1 || statement->kind != STATEMENT_QUERY)
        return error_set(error, SQLSTATE_READ_ONLY, "query must be one SELECT for the source");
    if (statement->change_count)
        return error_set(error, SQLSTATE_READ_ONLY, "query cannot change a setting");
    if (statement->parameter_count != check->bindings.count)
        return error_set(error, SQLSTATE_SYNTAX, "query has a binding where no value can stand");
    return true;
}

static bool prepare_query(struct check *check, struct slice text, int server_version,
                          struct error *error)
{
    struct guard_options options = {.dialect = check->dialect, .server_version = server_version};
    struct buffer rewritten = {};

    bool ok = query_rewrite(text, check->dialect, &rewritten, &check->bindings, error);
    if (ok)
        check->query = guard_judge(buffer_slice(&rewritten), &options);
    buffer_clear(&rewritten);
    if (!ok)
        return false;
    return check->query ? vet_query(check, error) : error_no_memory(error);
}

/*
 * A slip and newer syntax both fail to parse. Only the author can tell them apart, by
 * `server_version`; the guard then judges tokens, more strictly, whatever the server really is.
 */
static void load_query(struct check *check, const struct node *node, struct faults *faults)
{
    const struct node *query = member_required(node, "query", faults);
    const struct node *stated = node_get(node, "server_version");
    int version = stated ? member_integer(stated, "server_version", 9, 99, faults) : 0;
    const char *text = member_text(query, faults);
    bool postgres = check->dialect == DIALECT_POSTGRES;
    struct error error;

    refuse_keys(node, lookup_keys, "a source that takes SQL", faults);
    if (stated && !postgres)
        faults_add(faults, stated->line, "\"server_version\" applies only to PostgreSQL");
    if (!text || !is_short(query, text, faults) ||
        prepare_query(check, slice_of(text), version, &error))
        return;
    if (postgres && !stated && check->query && check->query->malformed)
        error_hint(&error, "For syntax that came with a recent PostgreSQL, give the check a "
                           "\"server_version\", such as 17.");
    faults_add_error(faults, query->line, &error);
}

static void add_bindings(struct check *check, const struct node *node, const char *text,
                         struct faults *faults)
{
    struct error error;

    if (!is_short(node, text, faults))
        return;
    bool spelt = text == check->path ? template_vet_path(slice_of(text), &error)
                                     : template_vet_json(text, node->key, &error);
    if (!spelt)
        faults_add_error(faults, node->line, &error);
    else if (strstr(text, "${env:"))
        faults_add(faults, node->line, "\"%s\" takes only bindings of the form {name}", node->key);
    else if (!template_names(slice_of(text), &check->bindings))
        faults_no_memory(faults);
}

static bool has_stray_brace(struct slice path)
{
    for (struct template_part part; template_next(&path, &part);)
        if (memchr(part.text.data, '{', part.text.size) ||
            memchr(part.text.data, '}', part.text.size))
            return true;
    return false;
}

static void load_path(struct check *check, const struct node *path, struct faults *faults)
{
    check->path = copy_text(member_text(path, faults), faults);
    if (!check->path)
        return;
    add_bindings(check, path, check->path, faults);
    if (has_stray_brace(slice_of(check->path)))
        faults_add(faults, path->line, "\"path\" has a brace that is not part of a {name}");
}

static void load_body(struct check *check, const struct node *body, struct faults *faults)
{
    struct buffer json = {};

    if (!check->post)
        faults_add(faults, body->line, "\"body\" needs \"method: POST\"");
    if (body->kind != NODE_MAP && body->kind != NODE_LIST) {
        faults_add(faults, body->line, "\"body\" must be a map or a list");
        return;
    }
    node_put_json(&json, body);
    check->body = buffer_take_string(&json);
    if (check->body)
        add_bindings(check, body, check->body, faults);
    else
        faults_no_memory(faults);
}

static void load_statuses(struct check *check, const struct node *node, struct faults *faults)
{
    size_t count;
    const struct node *items = member_items(node, &count);

    if (count > CHECK_ABSENT_STATUSES) {
        faults_add(faults, node->line, "\"absent_status\" lists more than %d statuses",
                   CHECK_ABSENT_STATUSES);
        return;
    }
    for (size_t i = 0; i < count; i++)
        check->absent_statuses[i] = member_integer(&items[i], "absent_status", 400, 499, faults);
    check->absent_status_count = count;
}

static void load_select(struct check *check, const struct node *select, struct faults *faults)
{
    const char *text = member_text(select, faults);

    if (text && (*text == '.' || text[strlen(text) - 1] == '.' || strstr(text, "..")))
        faults_add(faults, select->line, "\"select\" must be a dotted path, such as data.items.0");
    check->select = copy_text(text, faults);
}

/* With no binding, a slip such as /disputes/value would be "absent" for every action. */
static void require_binding(const struct check *check, const struct node *path,
                            struct faults *faults)
{
    if (check->absent_status_count && !check->bindings.count)
        faults_add(faults, path->line,
                   "a check with \"absent_status\" must name what it looks for, as in "
                   "/disputes/{value}");
}

static void load_lookup(struct check *check, const struct node *node, struct faults *faults)
{
    static const char *const methods[] = {"GET", "POST", nullptr};
    const struct node *path = node_get(node, "path");
    const struct node *body = node_get(node, "body");

    refuse_keys(node, query_keys, "a source that takes no SQL", faults);
    load_select(check, node_get(node, "select"), faults);
    if (!path) {
        refuse_keys(node, path_keys, "a check without a \"path\"", faults);
        return;
    }
    size_t known = faults->count;
    load_path(check, path, faults);
    check->post = member_choice(node_get(node, "method"), methods, faults) == 1;
    if (body)
        load_body(check, body, faults);
    load_statuses(check, node_get(node, "absent_status"), faults);
    if (faults->count == known)
        require_binding(check, path, faults);
}

static void vet_lookup(const struct check *check, const struct rule_source *source, unsigned line,
                       struct faults *faults)
{
    struct lookup lookup = check_lookup(check);
    struct error error;

    if (source->vet && !source->vet(source->source, &lookup, &error))
        faults_add_error(faults, line, &error);
}

static void load_question(struct check *check, const struct node *node,
                          const struct rule_sources *sources, struct faults *faults)
{
    const struct node *name = member_required(node, "source", faults);
    struct rule_source source = {};

    check->source = copy_text(member_text(name, faults), faults);
    if (!check->source)
        return;
    if (!sources->find(sources->context, slice_of(check->source), &source)) {
        if (sources->refuse)
            sources->refuse(sources->context, check->source, name->line, faults);
        else
            faults_unknown(faults, name->line, "source", check->source, nullptr);
        return;
    }
    check->dialect = source.dialect;
    check->records = source.records;
    if (!source.records) {
        load_query(check, node, faults);
        return;
    }
    load_lookup(check, node, faults);
    vet_lookup(check, &source, node->line, faults);
}

void check_load_conditions(struct conditions *conditions, const struct node *node, bool for_json,
                           struct faults *faults)
{
    size_t count;
    const struct node *items = member_items(node, &count);

    /* One at a time, so that every fault is reported. */
    for (const struct node *item = items; count > 0; item++, count--) {
        const struct node *culprit = item;
        size_t first = conditions->count;
        struct error error;
        bool ok = conditions_load(conditions, item, &culprit, &error);

        for (size_t i = first; ok && for_json && i < conditions->count; i++)
            ok = condition_vet_for_json(&conditions->items[i], &error);
        if (ok)
            continue;
        faults_add_error(faults, culprit->line, &error);
        if (strcmp(error.sqlstate, SQLSTATE_PAST_LIMIT) == 0)
            return;
    }
}

void check_load(struct check *check, const char *argument, const struct node *node,
                const struct rule_sources *sources, struct faults *faults)
{
    static const char *const expectations[] = {"row", "absent", nullptr};
    const struct node *on_error = node_get(node, "on_error");

    if (!member_map(node, "a check", check_keys, faults))
        return;
    check->argument = copy_text(argument, faults);
    load_question(check, node, sources, faults);
    check_load_conditions(&check->conditions, node_get(node, "match"), check->records, faults);
    check->expect = (enum expectation)member_choice(node_get(node, "expect"), expectations, faults);
    check->retries = member_integer(node_get(node, "retries"), "retries", 0, CHECK_RETRIES, faults);
    check->on_error =
        on_error ? (enum verdict)member_choice(on_error, verdict_names, faults) : VERDICT_BLOCK;
}

void check_clear(struct check *check)
{
    free(check->argument);
    free(check->source);
    strings_clear(&check->bindings);
    if (check->query)
        script_free(check->query);
    free(check->path);
    free(check->body);
    free(check->select);
    conditions_clear(&check->conditions);
}

struct lookup check_lookup(const struct check *check)
{
    return (struct lookup){
        .path = check->path,
        .post = check->post,
        .body = check->body,
        .select = check->select,
        .absent_statuses = check->absent_statuses,
        .absent_status_count = check->absent_status_count,
    };
}
