#include "channels/broker/redis/rules.h"

#include <jansson.h>

#include "base/list.h"
#include "base/log.h"
#include "channels/broker/redis/envelope.h"

struct redis_rules {
    char *text;
    struct history_rules *sets;
    size_t count;
    struct list merged; /* the rules that have been made of several */
};

struct merged_rule {
    struct list link;
    struct history_rule rule;
};

/* In the order in which lua/function.lua must try them. */
static const struct {
    enum rule_kind kind;
    const char *name;
} kinds[] = {{RULE_STATE, "state"}, {RULE_HISTORY, "history"}, {RULE_ACKS, "acks"}};

static json_int_t bounded(uint64_t limit)
{
    return (json_int_t)envelope_bounded(limit);
}

char *redis_rules_describe(const struct broker_options *options)
{
    json_t *list = json_array();
    for (size_t k = 0; k < ARRAY_LEN(kinds); k++) {
        for (size_t i = 0; options->history && i < options->history->count; i++) {
            const struct history_rule *rule = &options->history->items[i];
            /* A glob that is not UTF-8 matches no name, so it may be left out. */
            if (rule->kind == kinds[k].kind)
                json_array_append_new(list, json_pack("{s:s, s:s, s:I, s:I, s:I, s:s*}", "kind",
                                                      kinds[k].name, "glob", rule->glob, "events",
                                                      bounded(rule->max_events), "age_ms",
                                                      bounded(rule->max_age_ms), "bytes",
                                                      bounded(rule->max_bytes), "client_events",
                                                      rule->client_events));
        }
    }
    json_t *root =
        json_pack("{s:b, s:I, s:o}", "record", options->record_publish, "max_payload_bytes",
                  bounded(options->max_payload_bytes), "rules", list);
    char *text = json_dumps(root, JSON_COMPACT);
    if (!text)
        abort();
    json_decref(root);
    return text;
}

static bool parse_set(struct slice text, struct history_rules *set)
{
    json_t *root = json_loadb(text.data, text.len, 0, NULL);
    json_t *list = json_object_get(root, "rules");
    bool is_valid = json_is_array(list);
    for (size_t i = 0; is_valid && i < json_array_size(list); i++) {
        struct history_rule rule = {0};
        const char *kind;
        json_int_t events, age_ms, bytes;
        is_valid = json_unpack(json_array_get(list, i), "{s:s, s:s, s:I, s:I, s:I, s?s}", "kind",
                               &kind, "glob", &rule.glob, "events", &events, "age_ms", &age_ms,
                               "bytes", &bytes, "client_events", &rule.client_events) == 0;
        for (size_t k = 0; is_valid && k < ARRAY_LEN(kinds); k++) {
            if (strcmp(kind, kinds[k].name) != 0)
                continue;
            rule.kind = kinds[k].kind;
            rule.max_events = (uint64_t)events;
            rule.max_age_ms = (uint64_t)age_ms;
            rule.max_bytes = (uint64_t)bytes;
            history_rules_add(set, &rule);
        }
    }
    json_decref(root);
    return is_valid;
}

struct redis_rules *redis_rules_parse(struct slice text)
{
    struct redis_rules *rules = xcalloc(1, sizeof *rules);
    rules->text = slice_dup(text);
    list_init(&rules->merged);
    while (text.len) {
        struct history_rules set = {0};
        if (parse_set(slice_split(&text, '\t'), &set)) {
            rules->sets = xrealloc(rules->sets, (rules->count + 1) * sizeof *rules->sets);
            rules->sets[rules->count++] = set;
        } else {
            log_error("a node's history rules in Redis are damaged");
            history_rules_free(&set);
        }
    }
    return rules;
}

void redis_rules_free(struct redis_rules *rules)
{
    if (!rules)
        return;
    for (size_t i = 0; i < rules->count; i++)
        history_rules_free(&rules->sets[i]);
    for (struct list *link; (link = list_pop(&rules->merged));)
        free(container_of(link, struct merged_rule, link));
    free(rules->sets);
    free(rules->text);
    free(rules);
}

const char *redis_rules_text(const struct redis_rules *rules)
{
    return rules->text;
}

bool redis_rules_include(const struct redis_rules *rules, const char *set)
{
    for (struct slice rest = slice_of(rules->text); rest.len;)
        if (slice_is(slice_split(&rest, '\t'), set))
            return true;
    return false;
}

bool redis_rules_are_recorded(const struct redis_rules *rules)
{
    return strstr(rules->text, "\"record\":true") != NULL;
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static const struct history_rule *keep_merged(struct redis_rules *rules, struct history_rule rule)
{
    list_for_each(link, &rules->merged) {
        const struct history_rule *known = &container_of(link, struct merged_rule, link)->rule;
        if (known->glob == rule.glob && known->client_events == rule.client_events &&
            known->merged_with == rule.merged_with && known->max_events == rule.max_events &&
            known->max_age_ms == rule.max_age_ms && known->max_bytes == rule.max_bytes &&
            known->ack_wait_ms == rule.ack_wait_ms)
            return known;
    }
    struct merged_rule *merged = xmalloc(sizeof *merged);
    merged->rule = rule;
    list_append(&rules->merged, &merged->link);
    return &merged->rule;
}

static const struct history_rule *merge(struct redis_rules *rules, const struct history_rule *a,
                                        const struct history_rule *b)
{
    if (!a || !b || a == b || a->kind != b->kind)
        return !a || (b && b->kind == RULE_STATE) ? b : a;
    struct history_rule rule = *a;
    rule.max_events = larger(a->max_events, b->max_events);
    rule.max_age_ms = larger(a->max_age_ms, b->max_age_ms);
    rule.max_bytes = larger(a->max_bytes, b->max_bytes);
    if (b->client_events) {
        rule.client_events = b->client_events;
        rule.merged_with = a;
    }
    return keep_merged(rules, rule);
}

const struct history_rule *redis_rules_match(struct redis_rules *rules, struct slice channel)
{
    const struct history_rule *found = NULL;
    for (size_t i = 0; i < rules->count; i++)
        found = merge(rules, found, history_rules_match(&rules->sets[i], channel));
    const struct history_rule *acks =
        found && found->kind == RULE_HISTORY ? redis_rules_match_acks(rules, channel) : NULL;
    if (!acks)
        return found;
    struct history_rule rule = *found;
    rule.ack_wait_ms = acks->max_age_ms + BROKER_ACK_MARGIN_MS;
    return keep_merged(rules, rule);
}

const struct history_rule *redis_rules_match_acks(struct redis_rules *rules, struct slice channel)
{
    const struct history_rule *found = NULL;
    for (size_t i = 0; i < rules->count; i++)
        found = merge(rules, found, history_rules_match_acks(&rules->sets[i], channel));
    return found;
}

uint64_t redis_rules_least_ack_wait_ms(const struct redis_rules *rules)
{
    uint64_t least_ms = 0;
    for (size_t i = 0; i < rules->count; i++) {
        for (size_t k = 0; k < rules->sets[i].count; k++) {
            const struct history_rule *rule = &rules->sets[i].items[k];
            if (rule->kind == RULE_ACKS && (!least_ms || rule->max_age_ms < least_ms))
                least_ms = rule->max_age_ms;
        }
    }
    return least_ms;
}

void redis_rules_add_globs(const struct redis_rules *rules, struct string_list *globs)
{
    for (size_t i = 0; i < rules->count; i++)
        for (size_t k = 0; k < rules->sets[i].count; k++)
            if (rules->sets[i].items[k].kind != RULE_ACKS)
                string_list_add(globs, slice_of(rules->sets[i].items[k].glob));
}
