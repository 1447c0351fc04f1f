/* channels/names/history_rule.h: which channels are stored, in what way, and within what limits. */
#ifndef CRIER_CHANNELS_NAMES_HISTORY_RULE_H
#define CRIER_CHANNELS_NAMES_HISTORY_RULE_H

#include "base/slice.h"

enum {
    HISTORY_DEFAULT_EVENTS = 1000,
    HISTORY_DEFAULT_AGE_MS = 600 * 1000,
    HISTORY_DEFAULT_BYTES = 16 * 1024 * 1024,
    STATE_DEFAULT_KEYS = 10000,
    STATE_DEFAULT_AGE_MS = 24 * 3600 * 1000,
    ACKS_DEFAULT_WAIT_MS = 60 * 1000,
};

enum rule_kind {
    RULE_HISTORY,
    RULE_STATE, /* `max_events` counts keys, and one that does not fit is refused */
    RULE_ACKS,  /* has only `max_age_ms`, the wait before an event is reported as unacknowledged */
};

struct history_rule {
    enum rule_kind kind;
    char *glob;
    uint64_t max_events;
    uint64_t max_age_ms;
    uint64_t max_bytes;
    char *client_events; /* a glob over the names of client events to store; NULL for none */
    const struct history_rule *merged_with; /* borrowed; its client events are stored too */
    uint64_t ack_wait_ms; /* of the channel's acks rule, where a broker has merged that in; or 0 */
};

/* Owns its rules and their strings. Zeroed, it is empty. */
struct history_rules {
    struct history_rule *items;
    size_t count;
};

/* Copies `rule` and its strings. */
void history_rules_add(struct history_rules *rules, const struct history_rule *rule);

/* A cache channel is a history channel that keeps one event. These rules go after the user's, of
 * which only one that names cache channels by their prefix may keep them for less time. */
void history_rules_add_cache(struct history_rules *rules);

/* The first state rule that matches, or else the first history rule; borrowed, or NULL. */
const struct history_rule *history_rules_match(const struct history_rules *rules,
                                               struct slice channel);

/* The first acks rule that matches a channel with history; borrowed, or NULL. */
const struct history_rule *history_rules_match_acks(const struct history_rules *rules,
                                                    struct slice channel);

/* Accepts NULL. */
bool history_rule_stores_client_event(const struct history_rule *rule, struct slice name);

void history_rules_free(struct history_rules *rules);

#endif
