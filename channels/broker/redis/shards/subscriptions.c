/* Subscriptions: placing each on a shard, and following what its subscribed link says. Every
 * command on that link has one name, and so one answer.
 *
 * A cluster node that loses a slot ends its subscriptions unasked, in the words that answer an
 * SUNSUBSCRIBE. If those pass for the answer to one, its true answer follows as a stray, and may be
 * MOVED or CLUSTERDOWN. Only a sharded command gets these, so no SSUBSCRIBE is sent right behind.
 */
#include "channels/broker/redis/shards/state.h"

enum state {
    STATE_ENDED,
    STATE_UNPLACED, /* in the set's list */
    STATE_REFUSED,  /* in its shard's list */
    STATE_REQUESTED,
    STATE_CONFIRMED
};

enum verb {
    VERB_SUBSCRIBE,
    VERB_UNSUBSCRIBE,
    VERB_PING
};

/* Redis answers with the command's name in lower case. */
static const char *const verbs[][REDIS_CHANNEL_KINDS] = {
    [VERB_SUBSCRIBE] = {"ssubscribe", "subscribe", "psubscribe"},
    [VERB_UNSUBSCRIBE] = {"sunsubscribe", "unsubscribe", "punsubscribe"},
    [VERB_PING] = {"ping"},
};

struct redis_subscriber_command {
    struct list link;
    struct redis_subscription *subscription; /* NULL unless one waits for it */
    enum verb verb;
    enum redis_channel_kind kind;
    size_t len;
    char name[];
};

static struct redis_subscriber_command *command_at(struct list *link)
{
    return container_of(link, struct redis_subscriber_command, link);
}

static struct slice name_of(const struct redis_subscriber_command *command)
{
    return (struct slice){command->name, command->len};
}

static struct redis_subscription *subscription_at(struct list *link)
{
    return container_of(link, struct redis_subscription, link);
}

static struct redis_subscription *find(const struct redis_shard *shard,
                                       enum redis_channel_kind kind, struct slice name)
{
    struct table_entry *entry = table_find(&shard->subscriptions[kind], name);
    return entry ? container_of(entry, struct redis_subscription, entry) : NULL;
}

/* NULL if the link is failing, which the shard is about to hear. */
static struct redis_subscriber_command *send_command(struct redis_shard *shard, enum verb verb,
                                                     enum redis_channel_kind kind,
                                                     struct slice name)
{
    if (!redis_link_send(shard->subscriber, (struct slice[]){slice_of(verbs[verb][kind]), name},
                         verb == VERB_PING ? 1 : 2, NULL, NULL, NULL))
        return NULL;
    struct redis_subscriber_command *command = xmalloc(sizeof *command + name.len);
    *command = (struct redis_subscriber_command){.verb = verb, .kind = kind, .len = name.len};
    memcpy(command->name, name.data, name.len);
    list_append(&shard->subscriber_commands, &command->link);
    shard->may_send_stray =
        verb == VERB_UNSUBSCRIBE && kind == REDIS_SHARDED && shard->shards->owners;
    return command;
}

static void request(struct redis_subscription *subscription, struct redis_shard *shard)
{
    subscription->state = STATE_REQUESTED;
    subscription->shard = shard;
    table_add(&shard->subscriptions[subscription->kind], &subscription->entry,
              table_key(&subscription->entry));
    if (shard->may_send_stray && subscription->kind == REDIS_SHARDED)
        send_command(shard, VERB_PING, 0, SLICE(""));
    subscription->command =
        send_command(shard, VERB_SUBSCRIBE, subscription->kind, table_key(&subscription->entry));
    if (subscription->command)
        subscription->command->subscription = subscription;
}

/* Takes it out of whichever list or table it is in. */
static void detach(struct redis_subscription *subscription)
{
    if (subscription->state >= STATE_REQUESTED)
        table_remove(&subscription->shard->subscriptions[subscription->kind], &subscription->entry);
    if (subscription->command)
        subscription->command->subscription = NULL;
    subscription->command = NULL;
    list_remove(&subscription->link);
    subscription->state = STATE_ENDED;
}

void redis_unlisten(struct redis_subscription *subscription)
{
    if (subscription->state >= STATE_REQUESTED)
        send_command(subscription->shard, VERB_UNSUBSCRIBE, subscription->kind,
                     table_key(&subscription->entry));
    detach(subscription);
}

static void leave_unplaced(struct redis_shards *shards, struct redis_subscription *subscription)
{
    subscription->state = STATE_UNPLACED;
    list_append(&shards->unplaced, &subscription->link);
}

static void place(struct redis_shards *shards, struct redis_subscription *subscription)
{
    struct redis_shard *shard = redis_shard_of(shards, subscription->slot);
    if (shard)
        request(subscription, shard);
    else
        leave_unplaced(shards, subscription);
}

void redis_subscriptions_place(struct redis_shards *shards)
{
    struct list waiting = LIST_INITIALIZER(waiting);
    list_splice(&waiting, &shards->unplaced);
    for (struct list *link; (link = list_pop(&waiting));)
        place(shards, subscription_at(link));
}

static void prepare(struct redis_subscription *subscription, enum redis_channel_kind kind,
                    struct slice name, const struct redis_subscription_listener *listener)
{
    *subscription = (struct redis_subscription){
        .listener = listener, .slot = (uint16_t)redis_slot(name), .kind = (uint8_t)kind};
    table_set_key(&subscription->entry, name);
}

void redis_listen(struct redis_client *client, struct redis_subscription *subscription,
                  enum redis_channel_kind kind, struct slice name,
                  const struct redis_subscription_listener *listener)
{
    prepare(subscription, kind, name, listener);
    place(client->shards, subscription);
}

void redis_listen_on(struct redis_shard *shard, struct redis_subscription *subscription,
                     enum redis_channel_kind kind, struct slice name,
                     const struct redis_subscription_listener *listener)
{
    prepare(subscription, kind, name, listener);
    subscription->pinned = true;
    if (shard->is_up)
        request(subscription, shard);
}

struct redis_shard *redis_subscription_shard(const struct redis_subscription *subscription)
{
    return subscription->state == STATE_CONFIRMED ? subscription->shard : NULL;
}

static void on_place_timer(struct timer *timer)
{
    redis_subscriptions_place(container_of(timer, struct redis_shards, place_timer));
}

/* It is placed again after a moment, by when the layout should be known. */
static void displace(struct redis_subscription *subscription, bool unsubscribe)
{
    struct redis_shards *shards = subscription->shard->shards;
    bool was_confirmed = subscription->state == STATE_CONFIRMED;
    if (unsubscribe)
        redis_unlisten(subscription);
    else
        detach(subscription);
    if (!subscription->pinned)
        leave_unplaced(shards, subscription);
    if (!timer_running(&shards->place_timer))
        timer_start(&shards->place_timer, 0, on_place_timer);
    if (was_confirmed && subscription->listener->lost)
        subscription->listener->lost(subscription);
}

/* A callback may end any subscription, so they are taken one at a time from a private list. */
static void displace_all(struct redis_shard *shard, bool only_moved)
{
    struct list taken = LIST_INITIALIZER(taken);
    for (size_t kind = 0; kind < (only_moved ? REDIS_SHARDED + 1 : REDIS_CHANNEL_KINDS); kind++) {
        table_for_each(entry, &shard->subscriptions[kind]) {
            struct redis_subscription *subscription =
                container_of(entry, struct redis_subscription, entry);
            if (!only_moved || redis_slot_owner(shard->shards, subscription->slot) != shard)
                list_append(&taken, &subscription->link);
        }
    }
    for (struct list *link; (link = list_pop(&taken));)
        displace(subscription_at(link), true);
}

void redis_subscriptions_lose(struct redis_shard *shard)
{
    displace_all(shard, false);
    while (!list_empty(&shard->refused))
        displace(subscription_at(shard->refused.next), false);
}

void redis_subscriptions_forget_commands(struct redis_shard *shard)
{
    list_splice(&shard->subscriber_commands, &shard->failed_unsubscribes);
    for (struct list *link; (link = list_pop(&shard->subscriber_commands));) {
        if (command_at(link)->subscription)
            command_at(link)->subscription->command = NULL;
        free(command_at(link));
    }
}

static void retry(struct redis_shard *shard)
{
    for (struct list *link; (link = list_pop(&shard->failed_unsubscribes));) {
        struct redis_subscriber_command *command = command_at(link);
        if (!find(shard, command->kind, name_of(command)))
            send_command(shard, VERB_UNSUBSCRIBE, command->kind, name_of(command));
        free(command);
    }
    for (struct list *link; (link = list_pop(&shard->refused));) {
        if (subscription_at(link)->pinned)
            request(subscription_at(link), shard);
        else
            place(shard->shards, subscription_at(link));
    }
}

void redis_subscriptions_tick(struct redis_shard *shard)
{
    if (shard->subscriber_silent_ms)
        send_command(shard, VERB_PING, 0, SLICE(""));
    if (shard->ticks % 2 == 0)
        retry(shard);
    /* Redis ends such subscriptions itself, but not one that it took as a replica. */
    if (shard->gave_slots_away) {
        shard->gave_slots_away = false;
        displace_all(shard, true);
    }
}

/* Takes the oldest command off the queue, and returns the subscription that waited for it. */
static struct redis_subscription *settle(struct redis_subscriber_command *command)
{
    struct redis_subscription *subscription = command->subscription;
    if (subscription)
        subscription->command = NULL;
    list_remove(&command->link);
    free(command);
    return subscription;
}

static void take_error(struct redis_shard *shard, struct redis_subscriber_command *command,
                       struct slice error)
{
    struct slice rest = error;
    unsigned slot;
    bool moved = slice_take(&rest, SLICE("MOVED ")), asked = slice_take(&rest, SLICE("ASK "));
    bool is_sharded = command && command->verb != VERB_PING && command->kind == REDIS_SHARDED;
    if ((moved || asked) && redis_layout_redirect(shard, rest, moved, &slot)) {
        if (!is_sharded || redis_slot(name_of(command)) != slot)
            return;
        struct redis_subscription *subscription = settle(command);
        if (subscription)
            displace(subscription, false);
        return;
    }
    redis_shard_note_error(shard, error);
    if (!command || (!is_sharded && slice_starts(error, SLICE("CLUSTERDOWN"))))
        return;
    if (command->verb == VERB_UNSUBSCRIBE && !slice_starts(error, SLICE("NOPERM"))) {
        list_remove(&command->link);
        list_append(&shard->failed_unsubscribes, &command->link);
        return;
    }
    struct redis_subscription *subscription = settle(command);
    if (!subscription)
        return;
    detach(subscription);
    subscription->state = STATE_REFUSED;
    list_append(&shard->refused, &subscription->link);
    char *text = slice_dup(error);
    if (subscription->listener->refused)
        subscription->listener->refused(subscription, text);
    free(text);
}

static bool answers(const struct resp_push *push, const struct redis_subscriber_command *command)
{
    if (command->verb == VERB_PING)
        return slice_is_nocase(push->items[0], "pong");
    return push->count == 3 && slice_is(push->items[0], verbs[command->verb][command->kind]) &&
           slice_equal(push->items[1], name_of(command));
}

static void take_answer(struct redis_shard *shard, const struct resp_push *push)
{
    struct redis_subscriber_command *command = list_empty(&shard->subscriber_commands)
                                                   ? NULL
                                                   : command_at(shard->subscriber_commands.next);
    if (push->is_error) {
        take_error(shard, command, push->items[0]);
    } else if (command && answers(push, command)) {
        struct redis_subscription *subscription = settle(command);
        if (subscription) {
            subscription->state = STATE_CONFIRMED;
            if (subscription->listener->confirmed)
                subscription->listener->confirmed(subscription);
        }
    } else if (push->count == 3 && slice_is(push->items[0], "sunsubscribe")) {
        /* The slot has moved. */
        struct redis_subscription *subscription = find(shard, REDIS_SHARDED, push->items[1]);
        redis_layout_ask(shard);
        if (subscription && subscription->state == STATE_CONFIRMED)
            displace(subscription, false);
    } else {
        redis_link_fail(shard->subscriber, "it sent an answer that nothing asked for: %.*s",
                        SLICE_ARGS(push->items[0]));
    }
}

static void deliver(const struct redis_shard *shard, enum redis_channel_kind kind, struct slice key,
                    struct slice name, struct slice payload)
{
    struct redis_subscription *subscription = find(shard, kind, key);
    if (subscription && subscription->state == STATE_CONFIRMED)
        subscription->listener->message(subscription, name, payload);
}

void redis_subscriptions_take_push(void *shard, const struct resp_push *push)
{
    const struct slice *items = push->items;
    if (push->count == 3 && slice_equal(items[0], SLICE("message")))
        deliver(shard, REDIS_CLASSIC, items[1], items[1], items[2]);
    else if (push->count == 3 && slice_equal(items[0], SLICE("smessage")))
        deliver(shard, REDIS_SHARDED, items[1], items[1], items[2]);
    else if (push->count == 4 && slice_equal(items[0], SLICE("pmessage")))
        deliver(shard, REDIS_PATTERN, items[1], items[2], items[3]);
    else
        take_answer(shard, push);
}
