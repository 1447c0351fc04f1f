/* channels/broker/broker.h: what the workers of one app share: events, history, members, counts.
 * One implementation keeps it in memory and one in Redis.
 *
 * Three rules hold for every call:
 * - Arguments are borrowed for the call, and a callback's arguments for the callback.
 * - No callback runs inside a call, and any call may be made from a callback. A `done` runs exactly
 *   once, at the latest in free(); an `error` is NULL, or says why the call failed.
 * - One order for each channel: calls take effect in the order made, and a subscription's
 * callbacks, `joined` and the answers to read() arrive in the order in which things happened in the
 * store. So a snapshot or a page reflects exactly the changes that were reported before it. */
#ifndef CRIER_CHANNELS_BROKER_BROKER_H
#define CRIER_CHANNELS_BROKER_BROKER_H

#include "base/slice.h"
#include "channels/names/history_rule.h"

/* A position in a channel's history is the time of an entry, or a time before the first entry, in
 * microseconds since the Unix epoch, raised if need be to exceed the one before. Clients see it in
 * decimal as an `id`. 0 is no position. Since each entry names its predecessor, entries that were
 * trimmed, flushed or rolled back show as a broken chain. Several positions may stand for an empty
 * history: a page from any of them starts at `since`, and leads to the head.
 *
 * A state channel's changes are numbered and chained in the same way, but only each key's latest is
 * kept. See state_key.h for how a payload names its key. */
enum {
    BROKER_START = 1 /* as `since`: before the first event that a history ever had */
};

enum broker_origin {
    BROKER_FROM_BACKEND, /* the payload is as a backend would PUBLISH it; it may be any bytes */
    BROKER_FROM_CLIENT,  /* the same form, built by a worker from a client event */
    BROKER_OVERSIZED,    /* stands for a payload over `max_payload_bytes`; no payload */
    BROKER_BREAK,        /* events may have gone unrecorded before this one; no payload */
    BROKER_DELETED,      /* removes `key` from a state; no payload */
    BROKER_REFUSED,      /* stands for a plain PUBLISH that a state could not take; no payload */
    BROKER_CLEARED,      /* see clear(); it has a position only on a state; no payload */
    BROKER_ACKED, /* the user in `key` has acknowledged the position in `payload`; not stored */
};

struct broker_message {
    enum broker_origin origin;
    struct slice payload;
    uint64_t position; /* 0 unless it was stored */
    uint64_t previous;
    struct slice key; /* on a state, of a backend's or oversized event, or of a removal */
    bool is_rollback; /* of a break: no PUBLISH is recorded, so only stored events can be missing */
};

struct broker_member {
    struct slice user_id;
    struct slice user_info; /* JSON text; "null" if there is none */
};

struct broker_snapshot {
    uint64_t head;                       /* the latest position; 0 if the channel has no history */
    const struct broker_member *members; /* on a channel_has_members() name */
    size_t member_count;
    /* Only on WORKERS_CHANNEL: the store has lost data, and another snapshot follows once the
     * workers have had time to join again. Until then no change of members is reported. */
    bool may_lack_members;
};

/* Changes of the whole cluster's state. A departure is held back for a grace period; if the user or
 * subscriber returns in that time, on any worker, neither it nor the return is reported. */
enum broker_transition_kind {
    BROKER_OCCUPIED,
    BROKER_VACATED,
    BROKER_MEMBER_ADDED,
    BROKER_MEMBER_REMOVED,
    BROKER_COUNT_CHANGED, /* only with `announce_counts` */
    /* These two are not held back, and have a `user_id` and a `position`. */
    BROKER_ACK_MOVED,
    BROKER_UNACKED, /* an event of a user's own channel, once its acks rule's wait is over */
};

struct broker_transition {
    enum broker_transition_kind kind;
    struct slice channel;
    struct slice user_id; /* of a member */
    uint64_t count;       /* of subscribers */
    uint64_t position;
};

/* `owner` is what was given to subscribe() or join(). Nothing is reported for it after
 * unsubscribe() or leave(). */
struct broker_listener {
    /* The subscription is live: every later message is reported, until `interrupted`. Nothing is
     * reported before it. It comes again after each interruption, and whenever `head` may have
     * moved unreported, as after a flush. */
    void (*ready)(void *owner, const struct broker_snapshot *snapshot);
    /* Messages may be missed from now until the next `ready`, and none is reported. */
    void (*interrupted)(void *owner);
    void (*message)(void *owner, const struct broker_message *message);
    /* A user's first member ref in the cluster was taken, or the last one left. */
    void (*member_added)(void *owner, const struct broker_member *member);
    void (*member_removed)(void *owner, struct slice user_id);
    /* The cluster's subscribers changed; only with `announce_counts`, and not on presence. */
    void (*count)(void *owner, uint64_t subscribers);
    /* A join() took effect, after any `member_added` that it caused. Reported once. */
    void (*joined)(void *ref_owner);
    /* The store refuses, for now, what `ready` or a `joined` waits for. The broker keeps trying,
     * and says so again at each failure. May be NULL. */
    void (*refused)(void *owner, const char *why);
    /* The limits of the channel's rule may have changed. It may come from within reconfigure(),
     * and must call nothing but history_rule(). May be NULL. */
    void (*limits_changed)(void *owner);
};

/* Borrowed for the broker's life, as is all that it points to. */
struct broker_options {
    const char *prefix;                  /* of this app's names in Redis */
    const struct history_rules *history; /* with the cache rules at the end */
    size_t max_payload_bytes;            /* a larger payload is not stored, but BROKER_OVERSIZED */
    bool announce_counts;
    bool record_publish;       /* backends may send a plain PUBLISH to stored channels */
    uint64_t leave_grace_ms;   /* before BROKER_VACATED and BROKER_MEMBER_REMOVED */
    uint64_t offline_grace_ms; /* takes its place on a channel_is_online() name */
    /* Called on exactly one worker of the cluster. NULL if nobody wants transitions. */
    void (*transition)(void *context, const struct broker_transition *transition);
    /* The loop's time before which every transition has been passed on for good. May be NULL. */
    uint64_t (*delivered_before_ms)(void *context);
    void *context;
};

struct broker_outcome {
    uint64_t position; /* 0 unless it was stored; on a repeat, that of the first time */
    bool is_refused;   /* a state had no room for it. A repeat tries it again. */
};

struct broker_publication {
    struct slice channel;
    struct slice payload;
    enum broker_origin origin;      /* a backend or a client */
    bool transient;                 /* not to be stored, even on a history channel */
    struct broker_outcome *outcome; /* NULL, or zeroed and borrowed until `done` */
};

enum {
    BROKER_PAGE_MESSAGES = 1000,
    BROKER_PAGE_BYTES = 256 * 1024
};

/* Reads what follows `since`; or, without it, starts `last` events before the head (a
 * BROKER_BREAK is no event); or, with neither, at the oldest entry held. On a state, it reads the
 * keys whose latest change follows `since`. */
struct broker_query {
    struct slice channel;
    uint64_t since;
    uint64_t last;
    size_t limit; /* from 1 to BROKER_PAGE_MESSAGES */
};

/* Oldest first; it stops after the message that crosses BROKER_PAGE_BYTES.
 *
 * From a history it is an unbroken chain. If the query's `since` is BROKER_START and no event is
 * gone, `start` is BROKER_START too.
 *
 * From a state it has one message for each key that is neither removed nor expired, with no
 * `previous`. There `start` is the position since which the store has missed and lost nothing. */
struct broker_page {
    uint64_t start; /* the first message's `previous`, or `head` if there is no message.
                       If it differs from `since`, something in between is lost. */
    uint64_t head;  /* 0 if the channel has no history */
    const struct broker_message *messages;
    size_t count;
    /* Set only by a history, and at most `start`. A read from any position that is at least `since`
     * and less than this finds a loss. */
    uint64_t lost_until;
    /* These are set only by a state. */
    bool has_more;
    uint64_t
        later_head; /* if it has had no change, a later position may stand for `head` elsewhere */
    uint64_t
        kept_since; /* if not 0, from here to `start` it may have missed changes, but lost none */
};

struct broker_channel_stats {
    struct slice channel;
    uint64_t subscribers;
    uint64_t users;
};

enum {
    /* Added to the wait before BROKER_UNACKED, for an ack that is on its way to the store. */
    BROKER_ACK_MARGIN_MS = 250
};

/* How far a user has acknowledged a history. */
struct broker_receipt {
    uint64_t position; /* 0 if not at all */
    uint64_t unacked;  /* the stored events after it; set only by read_ack() */
};

typedef void broker_receipt_fn(void *context, const char *error,
                               const struct broker_receipt *receipt);
typedef void broker_done_fn(void *context, const char *error);
/* `heard` says whether a worker subscribes to the first publication's channel. It is exact for an
 * internal channel only. */
typedef void broker_published_fn(void *context, const char *error, bool heard);
typedef void broker_page_fn(void *context, const char *error, const struct broker_page *page);
typedef void broker_stats_fn(void *context, const char *error,
                             const struct broker_channel_stats *stats, size_t count);
typedef void broker_members_fn(void *context, const char *error,
                               const struct broker_member *members, size_t count);
typedef void broker_claimed_fn(void *context, const char *error, bool granted);

struct broker_subscription;
struct broker_member_ref;

/* An implementation embeds this as its first member. */
struct broker {
    const struct broker_ops *ops;
};

struct broker_ops {
    /* While it is not up, calls that take a `done` fail at once; subscriptions, counts and member
     * refs are remembered and put in place when it is. */
    bool (*is_up)(const struct broker *broker);

    /* The rule in force, or NULL; borrowed until the loop runs again. When a channel gains or loses
     * a history or a state, its subscription is interrupted and becomes ready again. */
    const struct history_rule *(*history_rule)(const struct broker *broker, struct slice channel);

    /* The same for the acks rule. */
    const struct history_rule *(*acks_rule)(const struct broker *broker, struct slice channel);

    /* A worker holds at most one subscription to a channel. `channel` and `listener` must last
     * until unsubscribe(), which frees the result once its member refs have left. */
    struct broker_subscription *(*subscribe)(struct broker *broker, struct slice channel,
                                             const struct broker_listener *listener, void *owner);
    void (*unsubscribe)(struct broker *broker, struct broker_subscription *subscription);

    /* Says how many of this worker's clients subscribe; 0 at first and after unsubscribe(). Not
     * for internal channels. Other workers may learn of it a moment later. */
    void (*set_count)(struct broker *broker, struct broker_subscription *subscription,
                      uint64_t subscribers);

    /* A member ref is one connection's part in a user's membership; the first member ref's
     * `user_info` counts. leave() frees the result. */
    struct broker_member_ref *(*join)(struct broker *broker,
                                      struct broker_subscription *subscription,
                                      const struct broker_member *member, void *ref_owner);
    void (*leave)(struct broker *broker, struct broker_member_ref *member_ref);

    /* Publishes, and stores where there is history. A non-empty `idempotency_key` that was used in
     * the last ten minutes makes it succeed without doing so again. `done` may be NULL. */
    void (*publish)(struct broker *broker, const struct broker_publication *publications,
                    size_t count, struct slice idempotency_key, broker_published_fn *done,
                    void *context);

    void (*read)(struct broker *broker, const struct broker_query *query, broker_page_fn *done,
                 void *context);

    /* Drops all of a history's events or a state's keys, and reports BROKER_CLEARED. The chain of
     * positions goes on. */
    void (*clear)(struct broker *broker, struct slice channel, broker_done_fn *done, void *context);

    /* Moves the user's position forward to `position`, and reports BROKER_ACKED, unless that is
     * past the head or the channel keeps no acks. Positions last as long as the head does. */
    void (*ack)(struct broker *broker, struct slice channel, struct slice user_id,
                uint64_t position, broker_receipt_fn *done, void *context);
    void (*read_ack)(struct broker *broker, struct slice channel, struct slice user_id,
                     broker_receipt_fn *done, void *context);

    /* The cluster's figures: for each of `channels` in order, or for every occupied channel that
     * starts with `prefix` and is not internal. */
    void (*channel_stats)(struct broker *broker, const struct slice *channels, size_t count,
                          broker_stats_fn *done, void *context);
    void (*list_channels)(struct broker *broker, struct slice prefix, broker_stats_fn *done,
                          void *context);
    void (*list_members)(struct broker *broker, struct slice channel, broker_members_fn *done,
                         void *context);

    /* Reserves `name` for `holder` for `ttl_ms`, unless another holds it. The same holder renews
     * it, or gives it up with a `ttl_ms` of 0. `done` may be NULL. */
    void (*claim)(struct broker *broker, struct slice name, struct slice holder, uint64_t ttl_ms,
                  broker_claimed_fn *done, void *context);

    /* While it is paused, subscriptions that come back from a lost link wait before they are ready,
     * and so do new ones if WORKERS_CHANNEL can be reached; those to internal channels do not. The
     * caller can then read what must take effect first. They wait for 3 s at most, counted anew if
     * it is paused again. */
    void (*pause)(struct broker *broker, bool is_paused);

    /* The options have changed in place; what they pointed to before is freed after the call. */
    void (*reconfigure)(struct broker *broker);

    /* Leaves the cluster in order, within a few seconds: finishes earlier calls and hands its
     * duties to another worker. Only free() may follow `done`. */
    void (*stop)(struct broker *broker, broker_done_fn *done, void *context);

    /* Every subscription must have ended. Not to be called from the broker's own callbacks. */
    void (*free)(struct broker *broker);
};

#endif
