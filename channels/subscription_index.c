#include "channels/subscription_index.h"

#include "base/alloc.h"

/* A subscription only ever moves forward in its list, so one with no entry stays among these. */
enum {
    LISTED_ONLY = 32
};

struct key {
    const struct subscriber *subscriber;
    const struct channel *channel;
};

struct index_entry {
    struct table_entry entry;
    struct key key;
    struct subscription *subscription;
};

static struct table entries;

static struct slice bytes_of(const struct key *key)
{
    return (struct slice){(const char *)key, sizeof *key};
}

static struct index_entry *find_entry(struct key key)
{
    struct table_entry *entry = table_find(&entries, bytes_of(&key));
    return entry ? container_of(entry, struct index_entry, entry) : NULL;
}

struct subscription *subscription_find(const struct subscriber *subscriber,
                                       const struct channel *channel)
{
    if (!channel)
        return NULL;
    size_t place = 0;
    list_for_each(link, &subscriber->subscriptions) {
        struct subscription *subscription = container_of(link, struct subscription, in_subscriber);
        if (subscription->channel == channel)
            return subscription;
        if (++place == LISTED_ONLY) {
            struct index_entry *found = find_entry((struct key){subscriber, channel});
            return found ? found->subscription : NULL;
        }
    }
    return NULL;
}

static bool has_room_in_list(const struct subscriber *subscriber)
{
    size_t count = 0;
    list_for_each(link, &subscriber->subscriptions)
        if (++count == LISTED_ONLY)
            return false;
    return true;
}

void subscription_link(struct subscription *subscription)
{
    struct subscriber *subscriber = subscription->subscriber;
    subscription->is_indexed = !has_room_in_list(subscriber);
    list_append(&subscriber->subscriptions, &subscription->in_subscriber);
    if (!subscription->is_indexed)
        return;
    struct index_entry *added = xmalloc(sizeof *added);
    *added = (struct index_entry){.key = {subscriber, subscription->channel},
                                  .subscription = subscription};
    table_add(&entries, &added->entry, bytes_of(&added->key));
}

void subscription_unlink(struct subscription *subscription)
{
    list_remove(&subscription->in_subscriber);
    if (!subscription->is_indexed)
        return;
    struct index_entry *found =
        find_entry((struct key){subscription->subscriber, subscription->channel});
    table_remove(&entries, &found->entry);
    free(found);
}
