#include "server/client/unasked.h"

/* A connection's waits. It exists only while there is one. */
struct waiter {
    struct table_entry entry;
    uint64_t socket_id;
    struct list waits;
};

struct wait {
    struct list link;
    void (*settled)(void *context);
    void *context;
    char *channel;
};

static struct table waiters;

static struct slice key_of(const uint64_t *socket_id)
{
    return (struct slice){(const char *)socket_id, sizeof *socket_id};
}

static struct waiter *find_waiter(const struct connection *connection)
{
    struct table_entry *entry = table_find(&waiters, key_of(&connection->subscriber.socket_id));
    return entry ? container_of(entry, struct waiter, entry) : NULL;
}

void unasked_subscribe(struct connection *connection, const struct hub_request *request,
                       void (*settled)(void *context), void *context)
{
    struct waiter *waiter = find_waiter(connection);
    if (!waiter) {
        waiter = xmalloc(sizeof *waiter);
        waiter->socket_id = connection->subscriber.socket_id;
        list_init(&waiter->waits);
        table_add(&waiters, &waiter->entry, key_of(&waiter->socket_id));
    }
    struct wait *wait = xmalloc(sizeof *wait);
    *wait = (struct wait){
        .settled = settled, .context = context, .channel = slice_dup(request->channel)};
    list_append(&waiter->waits, &wait->link);
    struct hub_request unasked = *request;
    unasked.unasked = true;
    hub_subscribe(connection->app->hub, &connection->subscriber, &unasked);
}

bool unasked_settle(const struct connection *connection, struct slice channel)
{
    struct waiter *waiter = find_waiter(connection);
    if (!waiter)
        return false;
    bool was_awaited = false;
    list_for_each(link, &waiter->waits) {
        struct wait *wait = container_of(link, struct wait, link);
        if (channel.data && !slice_is(channel, wait->channel))
            continue;
        was_awaited = true;
        list_remove(link);
        wait->settled(wait->context);
        free(wait->channel);
        free(wait);
    }
    if (list_empty(&waiter->waits)) {
        table_remove(&waiters, &waiter->entry);
        free(waiter);
    }
    return was_awaited;
}
