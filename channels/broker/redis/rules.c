#include "channels/broker/redis/rules.h"

#include <jansson.h>

#include "base/log.h"
#include "channels/broker/redis/app.h"

/* Keeps sums and products exact in Lua's numbers. It is a terabyte, or 34 years. */
static json_int_t bounded(uint64_t value)
{
    const uint64_t most = UINT64_C(1) << 40;
    return (json_int_t)(value < most ? value : most);
}

void redis_rules_init(struct redis_rules *rules, const struct broker_options *options)
{
    *rules = (struct redis_rules){0};
    json_t *list = json_array();
    for (size_t i = 0; options->history && i < options->history->count; i++) {
        const struct history_rule *rule = &options->history->items[i];
        /* A glob that is not UTF-8 matches no name, so it may be left out. */
        json_t *item =
            json_pack("{s:s, s:I, s:I, s:I, s:s*}", "glob", rule->glob, "events",
                      bounded(rule->max_events), "age_ms", bounded(rule->max_age_ms), "bytes",
                      bounded(rule->max_bytes), "client_events", rule->client_events);
        if (json_array_append_new(list, item) == 0)
            history_rules_add(&rules->history, rule);
    }
    json_t *root = json_pack("{s:I, s:o}", "max_payload_bytes", bounded(options->max_payload_bytes),
                             "history", list);
    rules->text = json_dumps(root, JSON_COMPACT);
    if (!rules->text)
        abort();
    json_decref(root);
}

void redis_rules_free(struct redis_rules *rules)
{
    history_rules_free(&rules->history);
    free(rules->text);
}

static bool parse(struct slice text, struct history_rules *rules)
{
    json_t *root = json_loadb(text.data, text.len, 0, NULL);
    json_t *list = json_object_get(root, "history");
    bool valid = json_is_array(list);
    for (size_t i = 0; valid && i < json_array_size(list); i++) {
        struct history_rule rule = {0};
        json_int_t events, age_ms, bytes;
        valid = json_unpack(json_array_get(list, i), "{s:s, s:I, s:I, s:I, s?s}", "glob",
                            &rule.glob, "events", &events, "age_ms", &age_ms, "bytes", &bytes,
                            "client_events", &rule.client_events) == 0;
        if (valid) {
            rule.max_events = (uint64_t)events;
            rule.max_age_ms = (uint64_t)age_ms;
            rule.max_bytes = (uint64_t)bytes;
            history_rules_add(rules, &rule);
        }
    }
    json_decref(root);
    return valid;
}

static bool have_same_globs(const struct history_rules *a, const struct history_rules *b)
{
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = !strcmp(a->items[i].glob, b->items[i].glob);
    return same;
}

void redis_rules_adopt(struct redis_app *app, struct slice *fields)
{
    struct redis_rules newer = {.version = envelope_take_u64(fields)};
    struct slice text = envelope_take(fields);
    if (newer.version <= app->rules.version || !text.len)
        return;
    if (slice_is(text, app->rules.text)) {
        app->rules.version = newer.version;
        return;
    }
    if (!parse(text, &newer.history)) {
        log_error("the history rules in Redis's %s are damaged", app->key);
        redis_rules_free(&newer);
        return;
    }
    log_info("following the history rules of a worker that started later: %.*s", SLICE_ARGS(text));
    bool same_globs = have_same_globs(&app->rules.history, &newer.history);
    if (!same_globs)
        redis_recorder_stand_down(app);
    newer.text = slice_dup(text);
    redis_rules_free(&app->rules);
    app->rules = newer;
    if (!same_globs)
        redis_subscriptions_follow_rules(app);
}
