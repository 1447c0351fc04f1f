/* channels/broker/memory/state.h: what the files of the embedded broker share.
 * A call changes the state at once and queues its callbacks with copies of what they report. */
#ifndef CRIER_CHANNELS_BROKER_MEMORY_STATE_H
#define CRIER_CHANNELS_BROKER_MEMORY_STATE_H

#include "base/timer.h"
#include "channels/broker/memory/archive.h"
#include "channels/broker/memory/notice_queue.h"
#include "channels/broker/memory/reservations.h"

struct memory_broker {
    struct broker broker;
    struct broker_options options;
    struct notice_queue notices;
    struct table rooms;
    struct archive archive;
    struct reservations idempotency_keys;
    struct reservations claims;
};

/* Who is on a channel. It lasts while it has a subscription, a member or something to announce. */
struct room {
    struct table_entry entry;
    struct memory_broker *broker;
    struct memory_subscription *subscription;
    uint64_t subscribers;
    struct table members; /* with those whose departure is held back */
    size_t user_count;    /* without them */
    struct timer vacancy;
    struct timer recount;
    char name[];
};

/* Each waiting notice holds a reference, and so does each seat. */
struct memory_subscription {
    struct room *room; /* NULL once unsubscribed */
    struct history *history;
    const struct broker_listener *listener;
    void *owner;
    size_t references;
};

static inline struct memory_broker *memory_broker_of(const struct broker *broker)
{
    return (struct memory_broker *)broker;
}

/* The broker's interface leaves these types to each implementation. */
static inline struct memory_subscription *memory_subscription_of(struct broker_subscription *handle)
{
    return (struct memory_subscription *)handle;
}

static inline struct memory_subscription *subscription_retain(struct memory_subscription *retained)
{
    retained->references++;
    return retained;
}

static inline void subscription_release(struct memory_subscription *subscription)
{
    if (!--subscription->references)
        free(subscription);
}

/* room.c */
struct room *room_find(const struct memory_broker *broker, struct slice channel);
void room_free_if_unused(struct room *room);
void room_report(struct room *room, enum broker_transition_kind kind, struct slice user_id);
/* Reports every departure that is being held back, and so frees the rooms that nobody is in. */
void rooms_settle(struct memory_broker *broker);
struct broker_subscription *memory_subscribe(struct broker *broker, struct slice channel,
                                             const struct broker_listener *listener, void *owner);
void memory_unsubscribe(struct broker *broker, struct broker_subscription *handle);
void memory_set_count(struct broker *broker, struct broker_subscription *handle,
                      uint64_t subscribers);

/* members.c */
/* The bytes that members_copy() needs. `room` may be NULL in both. */
size_t members_size(const struct room *room);
/* Fills the array, puts its texts after it, and returns its length. */
size_t members_copy(const struct room *room, struct broker_member *members);
void members_settle(struct room *room);
struct broker_seat *memory_join(struct broker *broker, struct broker_subscription *handle,
                                const struct broker_member *joiner, void *seat_owner);
void memory_leave(struct broker *broker, struct broker_seat *handle);

/* queries.c */
void memory_read(struct broker *broker, const struct broker_query *query, broker_page_fn *done,
                 void *context);
void memory_tally(struct broker *broker, const struct slice *channels, size_t count,
                  broker_tallies_fn *done, void *context);
void memory_list_channels(struct broker *broker, struct slice prefix, broker_tallies_fn *done,
                          void *context);
void memory_list_members(struct broker *broker, struct slice channel, broker_members_fn *done,
                         void *context);

#endif
