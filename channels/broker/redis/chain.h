/* channels/broker/redis/chain.h: joins what Redis stores to the chain of positions that broker.h
 * promises. Two things in that chain are stored in no channel, so that reading writes nothing:
 *
 * - A channel without a head stands at a *time id*: the latest of its slot's epoch, the full hour
 * and its last gap. A reader from there has missed nothing if the channel is known to have been
 * quiet.
 * - A *gap* is a time at which a shard's channels may have missed something. It appears in each of
 *   them as a BROKER_BREAK at that position. A slot may have been on any shard, so up to its latest
 *   gap or arrival the other shards' gaps count too. They reach only a reader who is told anyway.
 */
#ifndef CRIER_CHANNELS_BROKER_REDIS_CHAIN_H
#define CRIER_CHANNELS_BROKER_REDIS_CHAIN_H

#include "base/list.h"
#include "channels/broker/redis/envelope.h"

enum {
    REDIS_MAX_GAPS = 64
};

/* The gaps of every shard that an app has known. Zeroed, with its list set up, it is empty. */
struct redis_all_gaps {
    struct list shards;
    uint64_t
        *before_arrival; /* by slot, the latest gap elsewhere when it moved; its owner frees it */
};

struct redis_gaps {
    struct list link; /* in `all`, which is borrowed */
    struct redis_all_gaps *all;
    uint64_t epoch;     /* of the shard's record that all this is from */
    uint64_t lost_at;   /* when the shard may last have lost whole channels, or 0 */
    bool are_rollbacks; /* as in struct broker_message */
    size_t count;
    struct redis_gap {
        uint64_t time;
        unsigned first_slot, last_slot;
        char glob[64]; /* empty for all their channels */
    } items[REDIS_MAX_GAPS];
};

/* Reads them as lua/heartbeat.lua keeps them. */
void redis_gaps_parse(struct redis_gaps *gaps, struct slice text);

/* A slot has moved to this shard. Says whether another one has a gap for it. */
bool redis_gaps_note_arrival(struct redis_gaps *gaps, unsigned slot);

/* The latest of a channel's gaps after `after` and up to `until`, or 0. Without a `channel`, of any
 * in the slot. */
uint64_t redis_gap_between(const struct redis_gaps *gaps, unsigned slot, struct slice channel,
                           uint64_t after, uint64_t until);

/* A channel as a script saw it. */
struct redis_chain {
    uint64_t now, epoch;
    uint64_t stored;      /* the position of its latest entry; 0 if it has no head */
    uint64_t known_since; /* since when it has had no event, or a state has been intact */
    uint64_t max_age;
    bool has_unnoticed_loss; /* the shard has lost its record since `gaps` were read */
    const struct redis_gaps *gaps;
    unsigned slot;
    struct slice channel;
};

/* Where the channel stands. A time id `former`, if it is still good, is kept. */
uint64_t redis_chain_head(const struct redis_chain *chain, uint64_t former);

/* Whether a page from `since` depends on `has_unnoticed_loss`, and that may be true. */
bool redis_chain_may_hide_loss(const struct redis_chain *chain, uint64_t since);

/* Each completes a page, whose `head` is set, from the `entries` that Redis found for the query.
 * The page borrows from those and from `storage`. False if they are damaged. */
bool redis_chain_history_page(const struct redis_chain *chain, const struct broker_query *query,
                              struct slice entries, struct buffer *storage,
                              struct broker_page *page);
bool redis_chain_state_page(const struct redis_chain *chain, struct slice entries,
                            struct buffer *storage, struct broker_page *page);

#endif
