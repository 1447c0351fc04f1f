/* A PUBLISH sent to one node of a cluster reaches the others over the bus, which drops what it
 * holds when a link breaks. CLUSTER LINKS shows a break as an inbound link that is new. A node that
 * restarts counts too, since it answers a PUBLISH before it passes that on. */
#include "base/log.h"
#include "channels/broker/redis/shards/info.h"
#include "channels/broker/redis/shards/state.h"

struct peer {
    struct table_entry entry;
    char *id;
    long long linked_at; /* of its latest inbound link */
};

static struct peer *peer_at(struct table_entry *entry)
{
    return container_of(entry, struct peer, entry);
}

void redis_bus_forget(struct redis_shard *shard)
{
    table_for_each(entry, &shard->bus_peers) {
        table_remove(&shard->bus_peers, entry);
        free(peer_at(entry)->id);
        free(peer_at(entry));
    }
    shard->known_nodes = 0;
    shard->bus_was_seen = shard->bus_was_whole = shard->bus_is_hidden = false;
}

/* Notes an inbound link, and says if it follows one that broke. */
static bool follows_break(struct redis_shard *shard, struct slice id, long long created_at)
{
    struct table_entry *entry = table_find(&shard->bus_peers, id);
    struct peer *peer = entry ? peer_at(entry) : xcalloc(1, sizeof *peer);
    if (!entry) {
        peer->id = slice_dup(id);
        table_add(&shard->bus_peers, &peer->entry, slice_of(peer->id));
    }
    bool is_new = peer->linked_at != created_at;
    peer->linked_at = created_at;
    /* Once every node has been seen, another is one that has just joined. Until then it may be one
     * that was away. */
    return is_new && (entry || (shard->bus_was_seen && !shard->bus_was_whole));
}

static void on_info(redisAsyncContext *hiredis, void *reply, void *context)
{
    (void)hiredis;
    struct redis_shard *shard = context;
    if (reply && !slice_to_u64(redis_info_field(reply, "cluster_known_nodes"), &shard->known_nodes))
        shard->known_nodes = 0;
}

static void on_links(redisAsyncContext *hiredis, void *data, void *context)
{
    (void)hiredis;
    struct redis_shard *shard = context;
    const redisReply *reply = data;
    if (!reply || slice_starts(redis_reply_text(reply), SLICE("BUSY")))
        return;
    if (reply->type == REDIS_REPLY_ERROR) {
        /* A node with no slot is linked to again and again, and would fill the log. */
        shard->bus_is_hidden = shard->slots;
        if (shard->bus_is_hidden && !shard->shards->options.quiet)
            log_warn("a PUBLISH that the cluster bus drops will cause no gap, since %s refuses "
                     "CLUSTER LINKS: %s",
                     redis_shard_address(shard), reply->str);
        return;
    }
    size_t inbound = 0;
    bool broke = false;
    for (size_t i = 0; i < reply->elements; i++) {
        const redisReply *link = reply->element[i];
        struct slice id = redis_reply_field_text(link, "node");
        const redisReply *created = redis_reply_field(link, "create-time");
        if (id.len && created && slice_is(redis_reply_field_text(link, "direction"), "from")) {
            inbound++;
            broke |= follows_break(shard, id, created->integer);
        }
    }
    shard->bus_was_seen = true;
    shard->bus_was_whole |= inbound + 1 == shard->known_nodes;
    if (!broke || !shard->is_up)
        return;
    if (!shard->shards->options.quiet)
        log_warn("a link of the cluster bus into %s broke, and may have dropped a PUBLISH",
                 redis_shard_address(shard));
    REDIS_TELL_CLIENTS(shard->shards, bus_broke, client->owner, shard)
}

void redis_bus_check(struct redis_shard *shard)
{
    if (shard->bus_is_hidden)
        return;
    if (!shard->bus_was_whole)
        redis_link_send(shard->commands, RESP_WORDS(SLICE("CLUSTER"), SLICE("INFO")), NULL, on_info,
                        shard);
    redis_link_send(shard->commands, RESP_WORDS(SLICE("CLUSTER"), SLICE("LINKS")), NULL, on_links,
                    shard);
}
