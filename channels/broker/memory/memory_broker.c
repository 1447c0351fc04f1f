#include "channels/broker/memory/memory_broker.h"

#include "channels/broker/memory/state.h"

enum {
    MEBIBYTE = 1024 * 1024,
    IDEMPOTENCY_MS = 10 * 60 * 1000,
    MAX_IDEMPOTENCY_BYTES = 128 * MEBIBYTE, /* about a million keys */
    MAX_CLAIM_BYTES = 64 * MEBIBYTE,
};

static const struct archive_limits archive_limits = {
    .max_bytes = (size_t)256 * MEBIBYTE,
    .max_idle_heads = 250000,
    .head_grace_ms = (uint64_t)24 * 60 * 60 * 1000,
};

struct message_notice {
    struct memory_subscription *subscription;
    struct broker_message message;
    char payload[];
};

struct published_notice {
    broker_published_fn *done;
    void *context;
    bool heard;
};

struct claimed_notice {
    broker_claimed_fn *done;
    void *context;
    const char *error;
    bool granted;
};

struct stopped_notice {
    broker_done_fn *done;
    void *context;
};

static bool memory_is_up(const struct broker *broker)
{
    (void)broker;
    return true;
}

static const struct history_rule *memory_history_rule(const struct broker *broker,
                                                      struct slice channel)
{
    return history_rules_match(memory_broker_of(broker)->options.history, channel);
}

static void deliver_message(void *data)
{
    struct message_notice *notice = data;
    struct memory_subscription *subscription = notice->subscription;
    if (subscription->room)
        subscription->listener->message(subscription->owner, &notice->message);
    subscription_release(subscription);
}

static void store(const struct memory_broker *memory, struct history *history,
                  struct broker_message *message)
{
    if (!history)
        return;
    if (message->payload.len > memory->options.max_payload_bytes)
        *message = (struct broker_message){.origin = BROKER_OVERSIZED};
    history_append(history, message);
}

/* Says whether the channel has a subscription. */
static bool publish_one(struct memory_broker *memory, const struct broker_publication *publication)
{
    struct broker_message message = {.origin = publication->origin,
                                     .payload = publication->payload};
    const struct room *room = room_find(memory, publication->channel);
    struct memory_subscription *subscription = room ? room->subscription : NULL;
    if (!subscription) {
        if (!publication->transient) {
            struct history *history = archive_hold(&memory->archive, publication->channel);
            store(memory, history, &message);
            history_release(history);
        }
        return false;
    }
    if (!publication->transient)
        store(memory, subscription->history, &message);
    struct message_notice *notice =
        notice_push(&memory->notices, deliver_message, sizeof *notice + message.payload.len);
    char *space = notice->payload;
    message.payload = notice_copy(&space, message.payload);
    *notice = (struct message_notice){subscription_retain(subscription), message};
    return true;
}

/* Says whether the key is new, and if so remembers it. */
static bool spend_key(struct reservations *keys, struct slice key)
{
    if (reservations_holder(keys, key).data)
        return false;
    reservations_set(keys, key, SLICE_NONE, IDEMPOTENCY_MS);
    reservations_shrink(keys, MAX_IDEMPOTENCY_BYTES);
    return true;
}

static void deliver_published(void *data)
{
    struct published_notice *notice = data;
    notice->done(notice->context, NULL, notice->heard);
}

static void memory_publish(struct broker *broker, const struct broker_publication *publications,
                           size_t count, struct slice idempotency_key, broker_published_fn *done,
                           void *context)
{
    struct memory_broker *memory = memory_broker_of(broker);
    bool heard = false;
    if (count && (!idempotency_key.len || spend_key(&memory->idempotency_keys, idempotency_key))) {
        heard = publish_one(memory, &publications[0]);
        for (size_t i = 1; i < count; i++)
            publish_one(memory, &publications[i]);
    }
    if (done) {
        struct published_notice *notice =
            notice_push(&memory->notices, deliver_published, sizeof *notice);
        *notice = (struct published_notice){done, context, heard};
    }
}

static void deliver_claimed(void *data)
{
    struct claimed_notice *notice = data;
    notice->done(notice->context, notice->error, notice->granted);
}

static void memory_claim(struct broker *broker, struct slice name, struct slice holder,
                         uint64_t ttl_ms, broker_claimed_fn *done, void *context)
{
    struct memory_broker *memory = memory_broker_of(broker);
    struct slice current = reservations_holder(&memory->claims, name);
    /* Dropping an old claim to make room would give its name two holders. */
    bool full = !current.data && ttl_ms && memory->claims.bytes >= MAX_CLAIM_BYTES;
    bool granted = current.data ? slice_equal(current, holder) : !full;
    if (granted)
        reservations_set(&memory->claims, name, holder, ttl_ms);
    if (done) {
        struct claimed_notice *notice =
            notice_push(&memory->notices, deliver_claimed, sizeof *notice);
        *notice = (struct claimed_notice){done, context, full ? "too many names are claimed" : NULL,
                                          granted};
    }
}

static void deliver_stopped(void *data)
{
    struct stopped_notice *notice = data;
    notice->done(notice->context, NULL);
}

/* No other worker will report the departures that are held back, so they are reported now. */
static void memory_stop(struct broker *broker, broker_done_fn *done, void *context)
{
    struct memory_broker *memory = memory_broker_of(broker);
    rooms_settle(memory);
    struct stopped_notice *notice = notice_push(&memory->notices, deliver_stopped, sizeof *notice);
    *notice = (struct stopped_notice){done, context};
}

static void memory_free(struct broker *broker)
{
    struct memory_broker *memory = memory_broker_of(broker);
    notice_queue_finish(&memory->notices);
    memory->options.transition = NULL;
    rooms_settle(memory);
    archive_free(&memory->archive);
    reservations_shrink(&memory->idempotency_keys, 0);
    reservations_shrink(&memory->claims, 0);
    free(memory);
}

static const struct broker_ops memory_ops = {
    .is_up = memory_is_up,
    .history_rule = memory_history_rule,
    .subscribe = memory_subscribe,
    .unsubscribe = memory_unsubscribe,
    .set_count = memory_set_count,
    .join = memory_join,
    .leave = memory_leave,
    .publish = memory_publish,
    .read = memory_read,
    .tally = memory_tally,
    .list_channels = memory_list_channels,
    .list_members = memory_list_members,
    .claim = memory_claim,
    .stop = memory_stop,
    .free = memory_free,
};

struct broker *memory_broker_new(const struct broker_options *options)
{
    struct memory_broker *memory = xcalloc(1, sizeof *memory);
    memory->broker.ops = &memory_ops;
    memory->options = *options;
    notice_queue_init(&memory->notices);
    archive_init(&memory->archive, options->history, &archive_limits);
    return &memory->broker;
}
