#include "channels/names/history_rule.h"

#include "base/alloc.h"
#include "base/glob.h"
#include "channels/names/channel_name.h"

enum {
    CACHE_AGE_MS = 30 * 60 * 1000
};

static const struct history_rules internal_rules = {
    (struct history_rule[]){{.kind = RULE_STATE,
                             .glob = INTERNAL_STATE_PREFIX "*",
                             .max_events = 1000000,
                             .max_age_ms = UINT64_C(10) * 366 * STATE_DEFAULT_AGE_MS,
                             .max_bytes = 16 * HISTORY_DEFAULT_BYTES},
                            {.glob = INTERNAL_HISTORY_PREFIX "*",
                             .max_events = 10000,
                             .max_age_ms = 3600 * 1000,
                             .max_bytes = HISTORY_DEFAULT_BYTES}},
    2};

void history_rules_add(struct history_rules *rules, const struct history_rule *rule)
{
    rules->items = xrealloc(rules->items, (rules->count + 1) * sizeof *rules->items);
    struct history_rule *copy = &rules->items[rules->count++];
    *copy = *rule;
    copy->glob = xstrdup(rule->glob);
    copy->client_events = rule->client_events ? xstrdup(rule->client_events) : NULL;
}

/* Adds `rule`, with a cache channel's age, for those of its channels that start with `prefix`. */
static void add_narrowed(struct history_rules *rules, struct history_rule rule, struct slice prefix)
{
    const char *glob = rule.glob;
    rule.max_age_ms = CACHE_AGE_MS;
    /* The prefix ends either inside a star, or just before `glob[at]`. */
    for (size_t at = 0; glob[at]; at++) {
        bool is_in_star = glob[at] == '*';
        if ((at && glob[at - 1] == '*') ||
            !glob_match((struct slice){glob, at + is_in_star}, prefix))
            continue;
        struct buffer narrowed = {0};
        buffer_printf(&narrowed, "%.*s%s", SLICE_ARGS(prefix), glob + at);
        rule.glob = (char *)buffer_text(&narrowed);
        history_rules_add(rules, &rule);
        buffer_free(&narrowed);
    }
}

void history_rules_add_cache(struct history_rules *rules)
{
    struct history_rules all = {0};
    for (size_t i = 0; i < rules->count; i++) {
        const struct history_rule *rule = &rules->items[i];
        if (rule->kind == RULE_HISTORY && rule->max_age_ms < CACHE_AGE_MS &&
            !channel_is_cache(slice_of(rule->glob)))
            for (const char *const *glob = cache_channel_globs; *glob; glob++)
                add_narrowed(&all, *rule, (struct slice){*glob, strlen(*glob) - 1});
        history_rules_add(&all, rule);
    }
    for (const char *const *glob = cache_channel_globs; *glob; glob++)
        history_rules_add(&all, &(struct history_rule){.glob = (char *)*glob,
                                                       .max_events = 1,
                                                       .max_age_ms = CACHE_AGE_MS,
                                                       .max_bytes = HISTORY_DEFAULT_BYTES});
    history_rules_free(rules);
    *rules = all;
}

static const struct history_rule *first_match(const struct history_rules *rules,
                                              enum rule_kind kind, struct slice channel)
{
    for (size_t i = 0; i < rules->count; i++)
        if (rules->items[i].kind == kind && glob_match(slice_of(rules->items[i].glob), channel))
            return &rules->items[i];
    return NULL;
}

const struct history_rule *history_rules_match(const struct history_rules *rules,
                                               struct slice channel)
{
    if (channel_is_internal(channel))
        rules = &internal_rules;
    const struct history_rule *state = first_match(rules, RULE_STATE, channel);
    return state ? state : first_match(rules, RULE_HISTORY, channel);
}

const struct history_rule *history_rules_match_acks(const struct history_rules *rules,
                                                    struct slice channel)
{
    const struct history_rule *acks = first_match(rules, RULE_ACKS, channel);
    const struct history_rule *stored = acks ? history_rules_match(rules, channel) : NULL;
    return stored && stored->kind == RULE_HISTORY && !channel_is_internal(channel) ? acks : NULL;
}

bool history_rule_stores_client_event(const struct history_rule *rule, struct slice name)
{
    for (; rule && rule->client_events; rule = rule->merged_with)
        if (glob_match(slice_of(rule->client_events), name))
            return true;
    return false;
}

void history_rules_free(struct history_rules *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        free(rules->items[i].glob);
        free(rules->items[i].client_events);
    }
    free(rules->items);
    *rules = (struct history_rules){0};
}
