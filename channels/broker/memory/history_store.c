#include "channels/broker/memory/history_store.h"

#include "base/clock.h"
#include "base/loop.h"
#include "base/timer.h"

enum {
    MIN_RING_SLOTS = 4
};

struct stored_event {
    struct list link; /* in the store's events */
    struct stored_history *history;
    uint64_t position, previous;
    uint64_t stored_ms;
    size_t len;
    enum broker_origin origin;
    char payload[];
};

struct stored_history {
    struct table_entry entry;
    struct history_store *history_store;
    struct history_rule rule;
    uint64_t origin, head;
    struct stored_event **ring; /* `slots` is a power of two, or 0 */
    size_t slots, oldest, count;
    size_t payload_bytes;
    size_t holds;
    struct list idle_link;
    struct timer expiry; /* of the oldest event, or else of the idle head */
    char name[];
};

static struct stored_event **slot(const struct stored_history *history, size_t index)
{
    return &history->ring[(history->oldest + index) & (history->slots - 1)];
}

/* The ring and, while there is one, the history itself count towards the store's total. */
static size_t upkeep(const struct stored_history *history)
{
    if (!history->slots)
        return 0;
    return sizeof *history + table_key(&history->entry).len + history->slots * sizeof(void *);
}

static void resize_ring(struct stored_history *history, size_t slots)
{
    struct stored_event **ring = slots ? xmalloc(slots * sizeof(void *)) : NULL;
    for (size_t i = 0; ring && i < history->count; i++)
        ring[i] = *slot(history, i);
    free(history->ring);
    history->history_store->bytes -= upkeep(history);
    history->ring = ring;
    history->slots = slots;
    history->oldest = 0;
    history->history_store->bytes += upkeep(history);
}

static void drop_oldest(struct stored_history *history)
{
    struct stored_event *event = *slot(history, 0);
    history->oldest++;
    history->count--;
    history->payload_bytes -= event->len;
    history->history_store->bytes -= sizeof *event + event->len;
    list_remove(&event->link);
    free(event);
    if (history->count <= history->slots / 8)
        resize_ring(history, history->count ? history->slots / 2 : 0);
}

static uint64_t next_expiry_ms(const struct stored_history *history)
{
    return (*slot(history, 0))->stored_ms + history->rule.max_age_ms;
}

static void drop_expired(struct stored_history *history)
{
    while (history->count && next_expiry_ms(history) <= loop_now_ms())
        drop_oldest(history);
}

static void end_idleness(struct stored_history *history)
{
    if (list_linked(&history->idle_link)) {
        list_remove(&history->idle_link);
        history->history_store->idle_head_count--;
        timer_stop(&history->expiry);
    }
}

static void forget(struct stored_history *history)
{
    while (history->count)
        drop_oldest(history);
    end_idleness(history);
    timer_stop(&history->expiry);
    if (history->history_store->forgotten)
        history->history_store->forgotten(history->history_store, table_key(&history->entry));
    table_remove(&history->history_store->histories, &history->entry);
    free(history);
}

static void forget_head(struct timer *timer)
{
    forget(container_of(timer, struct stored_history, expiry));
}

static void expire_events(struct timer *timer);

/* Arranges the history's next expiry. It may forget the stalest head, but never this one. */
static void schedule(struct stored_history *history)
{
    struct history_store *history_store = history->history_store;
    if (history->count) {
        if (!timer_running(&history->expiry)) {
            uint64_t due_ms = next_expiry_ms(history);
            uint64_t now_ms = loop_now_ms();
            timer_start(&history->expiry, due_ms > now_ms ? due_ms - now_ms : 0, expire_events);
        }
    } else if (!history->holds) {
        if (history_store->idle_head_count >= history_store->limits.max_idle_heads)
            forget(container_of(history_store->idle_heads.next, struct stored_history, idle_link));
        list_append(&history_store->idle_heads, &history->idle_link);
        history_store->idle_head_count++;
        timer_start(&history->expiry,
                    history->rule.max_age_ms + history_store->limits.head_grace_ms, forget_head);
    }
}

static void expire_events(struct timer *timer)
{
    struct stored_history *history = container_of(timer, struct stored_history, expiry);
    drop_expired(history);
    schedule(history);
}

void history_store_init(struct history_store *history_store, const struct history_rules *rules,
                        const struct history_store_limits *limits)
{
    *history_store = (struct history_store){.limits = *limits, .rules = rules};
    list_init(&history_store->events);
    list_init(&history_store->idle_heads);
}

void history_store_free(struct history_store *history_store)
{
    table_for_each(entry, &history_store->histories)
        forget(container_of(entry, struct stored_history, entry));
}

static struct history_rule limits_of(const struct history_rule *rule)
{
    struct history_rule limits = *rule;
    limits.glob = limits.client_events = NULL;
    return limits;
}

static void trim(struct stored_history *history)
{
    while (history->count > history->rule.max_events ||
           (history->count > 1 && history->payload_bytes > history->rule.max_bytes))
        drop_oldest(history);
}

void history_store_reconfigure(struct history_store *history_store)
{
    table_for_each(entry, &history_store->histories) {
        struct stored_history *history = container_of(entry, struct stored_history, entry);
        const struct history_rule *rule =
            history_rules_match(history_store->rules, table_key(entry));
        if (rule && rule->kind == history->rule.kind) {
            history->rule = limits_of(rule);
            trim(history);
            if (history->count) {
                timer_stop(&history->expiry);
                schedule(history);
            }
        } else {
            forget(history);
        }
    }
}

struct stored_history *history_store_hold(struct history_store *history_store, struct slice channel)
{
    const struct history_rule *rule = history_rules_match(history_store->rules, channel);
    if (!rule)
        return NULL;
    struct table_entry *entry = table_find(&history_store->histories, channel);
    struct stored_history *history;
    if (entry) {
        history = container_of(entry, struct stored_history, entry);
        end_idleness(history);
    } else {
        history = xmalloc(sizeof *history + channel.len);
        *history = (struct stored_history){
            .history_store = history_store, .rule = limits_of(rule), .head = clock_wall_us()};
        history->origin = history->head;
        memcpy(history->name, channel.data, channel.len);
        table_add(&history_store->histories, &history->entry,
                  (struct slice){history->name, channel.len});
    }
    history->holds++;
    return history;
}

void history_release(struct stored_history *history)
{
    if (history) {
        history->holds--;
        schedule(history);
    }
}

const struct history_rule *history_limits(const struct stored_history *history)
{
    return &history->rule;
}

uint64_t history_origin(const struct stored_history *history)
{
    return history->origin;
}

uint64_t history_head(const struct stored_history *history)
{
    return history ? history->head : 0;
}

static void enforce_total(struct history_store *history_store)
{
    while (history_store->bytes > history_store->limits.max_bytes) {
        struct stored_history *history =
            container_of(history_store->events.next, struct stored_event, link)->history;
        drop_oldest(history);
        schedule(history);
    }
}

void history_number(struct stored_history *history, struct broker_message *message)
{
    uint64_t now_us = clock_wall_us();
    message->previous = history->head;
    message->position = history->head = now_us > history->head ? now_us : history->head + 1;
}

void history_clear(struct stored_history *history)
{
    while (history->count)
        drop_oldest(history);
}

void history_append(struct stored_history *history, struct broker_message *message)
{
    history_number(history, message);
    struct stored_event *event = xmalloc(sizeof *event + message->payload.len);
    *event = (struct stored_event){.history = history,
                                   .position = message->position,
                                   .previous = message->previous,
                                   .stored_ms = loop_now_ms(),
                                   .len = message->payload.len,
                                   .origin = message->origin};
    if (event->len)
        memcpy(event->payload, message->payload.data, event->len);
    if (history->count == history->slots)
        resize_ring(history, history->slots ? history->slots * 2 : MIN_RING_SLOTS);
    *slot(history, history->count++) = event;
    history->payload_bytes += event->len;
    list_append(&history->history_store->events, &event->link);
    history->history_store->bytes += sizeof *event + event->len;

    trim(history);
    schedule(history);
    enforce_total(history->history_store);
}

static size_t index_after(const struct stored_history *history, uint64_t position)
{
    size_t low = 0;
    for (size_t high = history->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if ((*slot(history, middle))->position > position)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

size_t history_count_after(struct stored_history *history, uint64_t position)
{
    drop_expired(history);
    return history->count - index_after(history, position);
}

struct history_range history_select(struct stored_history *history,
                                    const struct broker_query *query)
{
    drop_expired(history);
    struct history_range range = {0};
    if (query->since)
        range.first = index_after(history, query->since);
    else if (query->last && query->last < history->count)
        range.first = history->count - query->last;
    while (range.first + range.count < history->count && range.count < query->limit &&
           range.payload_bytes < BROKER_PAGE_BYTES)
        range.payload_bytes += (*slot(history, range.first + range.count++))->len;
    return range;
}

struct broker_message history_at(const struct stored_history *history, size_t index)
{
    const struct stored_event *event = *slot(history, index);
    return (struct broker_message){.origin = event->origin,
                                   .payload = {event->payload, event->len},
                                   .position = event->position,
                                   .previous = event->previous};
}
