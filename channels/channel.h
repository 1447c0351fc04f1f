/* channels/channel.h: the state of a channel and its subscriptions. Private to channels/. */
#ifndef CRIER_CHANNELS_CHANNEL_H
#define CRIER_CHANNELS_CHANNEL_H

#include "base/fair_queue.h"
#include "base/rate.h"
#include "base/table.h"
#include "channels/event.h"
#include "channels/hub_options.h"

struct hub {
    struct hub_options options;
    struct table channels;
    struct table users;      /* see member_index.h */
    struct table acks;       /* see acks.h */
    struct fair_group dirty; /* its channels in the flush queue */
    struct fair_group reads; /* see read_budget.h */
    uint64_t deliveries;
};

/* It lives while it has a subscription. */
struct channel {
    struct table_entry entry;
    struct hub *hub;
    struct batch *open;    /* what was published since the last flush, or NULL */
    struct list dirty;     /* in the flush queue, while `open` is set */
    struct list receivers; /* subscriptions that were acknowledged */
    struct list others;    /* those that were not yet, and those that receive nothing */
    struct broker_subscription *source;
    struct history *history;           /* NULL until something has to be read */
    struct state *state;               /* NULL unless it is a state channel */
    struct counter *counter;           /* NULL until a count is announced */
    struct table members;              /* see presence.h */
    struct member_lists *member_lists; /* NULL unless a large one is being sent */
    uint64_t position; /* of the last stored message published here; 0 without history */
    struct meter events;
    uint32_t subscriber_count;
    bool is_ready;
    bool was_ready;
    bool is_list_outdated; /* members came or went since `member_lists` were made */
    bool is_behind; /* stored messages were missed; live ones are ignored until they are read */
    char name[];
};

enum subscription_state {
    SUBSCRIPTION_WAITING,   /* for the channel, or for its turn at a member list */
    SUBSCRIPTION_JOINING,   /* for its member ref */
    SUBSCRIPTION_LOCATING,  /* for the place where its `last` events start */
    SUBSCRIPTION_REPLAYING, /* it gets stored messages from pages, and only the rest live */
    SUBSCRIPTION_LIVE,
    SUBSCRIPTION_SILENT, /* it only keeps a user online */
};

/* Owned by its subscriber. */
struct subscription {
    struct list in_channel;
    struct subscriber *subscriber;
    uint32_t first_unseen; /* in the open batch: earlier messages came before it did */
    uint8_t state;
    uint8_t grant; /* as in hub_request */
    bool is_resumed : 1;
    bool is_unseen : 1;
    bool is_held : 1;     /* as in hub_request */
    bool was_refused : 1; /* see subscriber_ops */
    bool is_repeated : 1; /* it was acknowledged, and waits to be so again */
    bool is_unasked : 1;  /* as in hub_request, until it is acknowledged or asked for */
    bool is_indexed : 1;  /* see subscription_index.h */
    struct channel *channel;
    struct list in_subscriber;
    struct membership *membership; /* owned; NULL unless it joins the member list */
    struct replay *replay; /* owned; NULL unless it asked for stored messages, or gets a state */
};

static inline struct slice channel_name(const struct channel *channel)
{
    return table_key(&channel->entry);
}

/* Counts messages that were queued for a subscription. */
static inline void subscription_count_sent(const struct subscription *subscription, uint32_t count)
{
    if (subscription->is_unseen)
        return;
    subscription->channel->hub->deliveries += count;
    metric_add(METRIC_EVENTS_OUT, count);
}

static inline struct broker *channel_broker(const struct channel *channel)
{
    return channel->hub->options.broker;
}

#endif
