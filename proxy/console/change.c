/*
 * Adds, replaces or removes one entry of `console_file`. The request has its "name", its "body"
 * (null to remove it) and, unless it is new, the "revision" that the page was shown.
 */
#include "proxy/config/origin.h"
#include "proxy/console/draft.h"
#include "proxy/console/emit.h"
#include "proxy/console/secrecy.h"
#include "proxy/console/visit.h"
#include "proxy/server/reload.h"
#include "proxy/watch/watch.h"
#include "runtime/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    ACTION_WORDS_BYTES = 160
};

struct change {
    struct visit *visit;
    const char *noun;
    struct draft draft;
    struct buffer before; /* the file's text, to put back if the reload fails */
    struct reload reload;
};

static const struct config_file *own_file(const struct config *config)
{
    static const struct node nothing = {NODE_NULL};
    static const struct config_file missing = {.root = (struct node *)&nothing};

    for (size_t i = 0; i < config->file_count; i++)
        if (config->files[i].path == config->console_file)
            return &config->files[i];
    return &missing;
}

static bool has_revision(const struct visit *visit, const struct node *node, const char *wanted)
{
    char revision[REVISION_BYTES];

    return node && emit_revision(revision, node, visit->console->key) &&
           strcmp(revision, wanted) == 0;
}

/* `known`: some file in force has an entry of that name. */
static bool check_entry(const struct change *change, const struct node *own_entries, bool known)
{
    struct visit *visit = change->visit;
    const char *name = change->draft.name;
    const char *revision = visit_text(visit, "revision");
    const struct node *entry = node_get(own_entries, name);

    if (known && !entry)
        return visit_refuse(visit, HTTP_NOT_ALLOWED,
                            "%s \"%s\" is defined in another file, which the console does not edit",
                            change->noun, name);
    if (entry && !*revision)
        return visit_refuse(visit, HTTP_IN_CONFLICT, "%s \"%s\" already exists", change->noun,
                            name);
    if ((*revision || !change->draft.body) && !has_revision(visit, entry, revision))
        return visit_refuse(visit, HTTP_IN_CONFLICT,
                            "%s \"%s\" has been changed or removed since this page showed it",
                            change->noun, name);
    return true;
}

/* What is on disk must be what is in force, or the save would undo somebody's work. */
static bool check_file(struct change *change)
{
    struct visit *visit = change->visit;
    struct faults faults = {.file = change->draft.path};
    char in_force[REVISION_BYTES];

    bool read = access(faults.file, F_OK) < 0 || origin_read(&faults, &change->before);
    struct node *root = read ? origin_parse(&faults, buffer_slice(&change->before)) : nullptr;
    bool same = emit_revision(in_force, own_file(visit->config)->root, visit->console->key) &&
                has_revision(visit, root, in_force);
    document_free(root);
    faults_clear(&faults);
    return same || visit_refuse(visit, HTTP_IN_CONFLICT,
                                "\"%s\" has changed since it was loaded; reload the proxy first",
                                basename(change->draft.path));
}

/* Says who still needs a Source that could not be removed. False if it finds nobody. */
static bool blame_dependant(struct visit *visit, const char *name)
{
    const struct dependants *dependants = config_dependants(visit->config, name);

    if (dependants->rules.count)
        return !visit_refuse(visit, HTTP_FAULTY,
                             "rule \"%s\" uses this Source; change or remove it first",
                             dependants->rules.items[0]);
    if (dependants->users.count)
        return !visit_refuse(visit, HTTP_FAULTY,
                             "user \"%s\" uses this Source; change the INI file first",
                             dependants->users.items[0]);
    return false;
}

static bool check_draft(struct change *change)
{
    struct visit *visit = change->visit;
    struct faults faults = {};
    struct error error;

    if (!draft_write(&change->draft, own_file(visit->config)->root, &error))
        return visit_refuse(visit, HTTP_FAULTY, "%s", error.message);
    struct config *config = config_draft(visit->config, buffer_slice(&change->draft.text), &faults);
    bool sound = config && slice_is(slice_of(config->console_file), change->draft.path);
    bool removes_source = !change->draft.body && strcmp(change->draft.part, "sources") == 0;
    if (config && !sound) {
        visit_refuse(visit, HTTP_IN_CONFLICT,
                     "\"console_file\" has changed; reload the proxy first");
    } else if (!sound && !(removes_source && blame_dependant(visit, change->draft.name))) {
        draft_put_faults(&change->draft, buffer_slice(&faults.text), &visit->out);
        visit_answer(visit, HTTP_FAULTY);
    }
    config_release(config);
    faults_clear(&faults);
    return sound;
}

static bool save(const struct change *change)
{
    return origin_replace(change->draft.path, buffer_slice(&change->draft.text)) ||
           visit_refuse(change->visit, HTTP_INTERNAL, "could not write \"%s\": %s",
                        basename(change->draft.path), strerror(errno));
}

static void change_free(struct change *change)
{
    draft_clear(&change->draft);
    buffer_clear(&change->before);
    buffer_clear(&change->reload.faults);
    free(change);
}

static void reloaded(struct task *task)
{
    struct change *change = CONTAINER_OF(task, struct change, reload.done);
    const struct draft *draft = &change->draft;
    struct visit *visit = change->visit;
    bool applied = change->reload.applied;
    char action[ACTION_WORDS_BYTES];

    snprintf(action, sizeof action, "%s %s %s", draft->body ? "save" : "remove", change->noun,
             draft->name);
    watch_console(visit->console->staff, visit->admin->name, visit->peer.address, action, applied);
    if (!applied) {
        if (!origin_replace(draft->path, buffer_slice(&change->before)))
            log_line(LOG_LEVEL_ERROR, "could not restore \"%s\": %s", draft->path, strerror(errno));
        draft_put_faults(draft, buffer_slice(&change->reload.faults), &visit->out);
    }
    visit_answer(visit, applied ? HTTP_OK : HTTP_FAULTY);
    change_free(change);
}

static bool check_request(struct visit *visit)
{
    const struct node *body = node_get(visit->body, "body");

    if (!visit->config->console_file)
        return visit_refuse(visit, HTTP_NOT_ALLOWED,
                            "the console edits nothing, since [proxy] has no \"console_file\"");
    if (!*visit_text(visit, "name") || !body || (body->kind != NODE_MAP && body->kind != NODE_NULL))
        return visit_refuse(visit, HTTP_BADREQUEST,
                            "a change needs a \"name\", and an object or null as its \"body\"");
    return true;
}

static void start(struct visit *visit, const char *noun, const char *part,
                  const struct node *own_entries, bool known)
{
    const struct node *body = node_get(visit->body, "body");
    struct staff *staff = visit->console->staff;
    struct change *change = malloc(sizeof *change);

    if (!change) {
        visit_refuse(visit, HTTP_SERVUNAVAIL, "out of memory");
        return;
    }
    *change = (struct change){
        .visit = visit,
        .noun = noun,
        .draft = {visit->config->console_file, part, visit_text(visit, "name"),
                  body->kind == NODE_MAP ? body : nullptr},
        .reload = {staff->home, {.run = reloaded}},
    };
    if (check_entry(change, own_entries, known) && check_file(change) && check_draft(change) &&
        save(change))
        reload_request(staff, &change->reload);
    else
        change_free(change);
}

static bool check_secrets(struct visit *visit)
{
    const struct node *body = node_get(visit->body, "body");
    const struct adapter *adapter = secrecy_adapter_of(body);

    if (!adapter)
        return body->kind == NODE_NULL ||
               visit_refuse(visit, HTTP_FAULTY, "\"adapter\" must be the name of an adapter");
    const struct field *field = secrecy_find_literal(adapter, body);
    if (!field)
        return true;
    buffer_put(&visit->out, SLICE("{\"faults\":[{"));
    emit_text(&visit->out, "place", field->name);
    emit_text(&visit->out, "message",
              field->type == FIELD_SECRET
                  ? "a secret is never saved; write exactly one reference, such as ${env:PASSWORD}"
                  : "a secret is never saved; each value needs a reference, such as ${env:TOKEN}");
    buffer_put(&visit->out, SLICE("}]}"));
    visit_answer(visit, HTTP_FAULTY);
    return false;
}

void change_source(struct visit *visit)
{
    const struct config *config = visit->config;

    if (check_request(visit) && check_secrets(visit))
        start(visit, "source", "sources", own_file(config)->sources,
              config_source(config, slice_of(visit_text(visit, "name"))) != nullptr);
}

void change_rule(struct visit *visit)
{
    const struct config *config = visit->config;

    if (check_request(visit))
        start(visit, "rule", "rules", own_file(config)->rules,
              rules_contain(config->rules, slice_of(visit_text(visit, "name"))));
}
