/* channels/broker/redis/shards/state.h: what the files of this folder share, and no others. */
#ifndef CRIER_CHANNELS_BROKER_REDIS_SHARDS_STATE_H
#define CRIER_CHANNELS_BROKER_REDIS_SHARDS_STATE_H

#include "base/loop.h"
#include "channels/broker/redis/link/sentinel.h"
#include "channels/broker/redis/shards/shards.h"

enum redis_shard_phase {
    SHARD_RESTING,
    SHARD_LOCATING, /* a Sentinel is being asked */
    SHARD_CONNECTING,
    SHARD_LINKED
};

struct redis_shard {
    struct list link;
    struct redis_shards *shards;
    struct redis_address address;
    struct redis_address_text address_text;
    unsigned slots;
    uint64_t kept_until_ms; /* though it owns no slot */
    bool is_up;             /* its clients have been told so */

    /* shard.c, greeting.c */
    enum redis_shard_phase phase;
    struct redis_link *commands, *subscriber;
    struct timer timer; /* to reconnect, or to watch the links */
    unsigned failures;  /* in a row */
    unsigned ticks, greeting_steps;
    bool has_failed;
    uint64_t watched_at_ms, linked_at_ms, commands_silent_ms, subscriber_silent_ms;
    uint64_t probed_at_us, round_trip_us;
    struct error problem;
    uint64_t problem_at_ms;
    char server[64];
    bool is_replica;

    /* layout.c */
    bool asking_layout, is_cut_off, gave_slots_away;
    uint64_t doubted_at_ms;

    /* calls.c, scripts.c */
    struct list calls; /* unanswered, in the order sent */
    size_t call_count, backlog;
    uint64_t *script_loaded_at; /* by script; counted as calls are */
    size_t script_room;
    struct error script_problem;

    /* subscriptions.c */
    struct table subscriptions[REDIS_CHANNEL_KINDS];
    struct list subscriber_commands, refused, failed_unsubscribes;
    bool may_send_stray;

    /* bus.c */
    struct table bus_peers;
    uint64_t known_nodes;
    bool bus_was_seen, bus_was_whole, bus_is_hidden;
};

struct redis_client {
    struct list link;
    struct redis_shards *shards;
    const char *prefix;
    const struct redis_client_listener *listener;
    void *owner;
    struct task introduce;
    char *replaced_name;
    struct redis_subscription replaced;
};

struct redis_shards {
    struct redis_options options;
    struct redis_url url;
    SSL_CTX *tls;
    struct list clients, all;
    struct task start;

    /* layout.c */
    struct redis_shard *sole;    /* NULL in a cluster */
    struct redis_shard **owners; /* by slot, in a cluster */
    struct redis_address *replicas;
    size_t replica_count, seeds_tried;
    uint64_t seeds_unlogged_until_ms;
    struct timer seed_timer;
    struct task settle;

    /* calls.c */
    uint32_t calls_in_flight[REDIS_SLOTS];
    uint64_t last_number;
    struct table holds;
    struct list unsent;
    struct task fail_unsent, release_holds;
    struct timer hold_timer;

    /* scripts.c */
    struct table scripts;

    /* subscriptions.c */
    struct list unplaced;
    struct timer place_timer;

    struct redis_failover *failover; /* NULL without Sentinels */
};

/* Calls `event` on each client that listens to it and has been introduced. */
#define REDIS_TELL_CLIENTS(shards, event, ...)                                                     \
    list_for_each(client_link, &(shards)->clients) {                                               \
        struct redis_client *client = container_of(client_link, struct redis_client, link);        \
        if (client->listener->event && !list_linked(&client->introduce.link))                      \
            client->listener->event(__VA_ARGS__);                                                  \
    }

static inline struct redis_shard *redis_shard_at(struct list *link)
{
    return container_of(link, struct redis_shard, link);
}

/* Up or not; NULL if the slot has none. */
static inline struct redis_shard *redis_slot_owner(const struct redis_shards *shards, unsigned slot)
{
    return shards->owners ? shards->owners[slot] : shards->sole;
}

/* shard.c: one shard's links, from connecting to losing them. */

/* It starts to connect. `address` is NULL if Sentinels will name it. */
struct redis_shard *redis_shard_new(struct redis_shards *shards,
                                    const struct redis_address *address);
void redis_shard_free(struct redis_shard *shard);
void redis_shard_connect(struct redis_shard *shard, const struct redis_address *address);
void redis_shard_rest(struct redis_shard *shard, const char *why);
void redis_shard_finish_greeting_step(struct redis_shard *shard);
/* Tells the clients if it has come up or gone down. */
void redis_shard_review(struct redis_shard *shard, const char *why_down);
/* Takes note of an error reply that says something of the server as a whole. */
void redis_shard_note_error(struct redis_shard *shard, struct slice error);

/* greeting.c: what is said on a new link before it is used. */

void redis_shard_greet(struct redis_shard *shard, struct redis_link *link);
/* The value of `name` in a reply that lists names and values in turn, or NULL. */
const redisReply *redis_reply_field(const redisReply *reply, const char *name);
/* The text of the same, or SLICE_NONE. */
struct slice redis_reply_field_text(const redisReply *reply, const char *name);

/* layout.c: which master owns which slot. */

void redis_layout_start(struct redis_shards *shards);
void redis_layout_stop(struct redis_shards *shards);
/* For a URL that turns out to name a cluster node. */
void redis_layout_become_cluster(struct redis_shards *shards);
/* Asks `shard` for its view, unless a question is open. During a greeting it is one step. */
void redis_layout_ask(struct redis_shard *shard);
/* Reads what follows MOVED or ASK, and finds or makes the shard that it names. That is `from` if
 * it names none, and NULL if it is malformed. */
struct redis_shard *redis_layout_redirect(struct redis_shard *from, struct slice text, bool moved,
                                          unsigned *slot);
struct redis_shard *redis_layout_shard_at(struct redis_shards *shards,
                                          const struct redis_address *address);

/* calls.c */

void redis_calls_start(struct redis_shards *shards);
void redis_calls_stop(struct redis_shards *shards);
void redis_calls_slot_moved(struct redis_shards *shards, unsigned slot);
void redis_calls_lose(struct redis_shard *shard);
void redis_calls_abandon(struct redis_client *client);

/* scripts.c */

/* Loads it, unless that was done after call number `missed_at`, and returns its digest. */
struct slice redis_script_prepare(const struct redis_script *script, struct redis_shard *shard,
                                  uint64_t missed_at);
void redis_scripts_free(struct redis_shards *shards);

/* subscriptions.c */

void redis_subscriptions_take_push(void *shard, const struct resp_push *push);
void redis_subscriptions_place(struct redis_shards *shards);
void redis_subscriptions_tick(struct redis_shard *shard);
void redis_subscriptions_lose(struct redis_shard *shard);
void redis_subscriptions_forget_commands(struct redis_shard *shard);

/* bus.c: notices broken links between a cluster's nodes. */

void redis_bus_check(struct redis_shard *shard);
void redis_bus_forget(struct redis_shard *shard);

/* failover.c: following the Sentinels, and leaving a master that they have replaced. */

struct redis_failover *redis_failover_new(struct redis_shards *shards);
void redis_failover_free(struct redis_failover *failover);
void redis_failover_ask(struct redis_failover *failover);
void redis_failover_ask_another(struct redis_failover *failover);
void redis_failover_listen(struct redis_client *client);
/* A step of the greeting, which fails on a master that another worker has fenced. */
void redis_failover_check(struct redis_shard *shard);
/* The last step of a greeting. False if there is no former master, and so nothing to wait for. */
bool redis_failover_fence(struct redis_failover *failover);

#endif
