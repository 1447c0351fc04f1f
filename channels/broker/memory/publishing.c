/* The calls that change what a channel stores, and the messages that report them. */
#include "channels/broker/memory/state.h"
#include "channels/broker/state_key.h"

enum {
    IDEMPOTENCY_MS = 10 * 60 * 1000,
    MAX_IDEMPOTENCY_BYTES = 128 * 1024 * 1024,
};

struct message_callback {
    struct memory_subscription *subscription;
    struct broker_message message;
    char text[];
};

struct published_callback {
    broker_published_fn *done;
    void *context;
    bool heard;
};

static void deliver_message(void *data)
{
    struct message_callback *callback = data;
    struct memory_subscription *subscription = callback->subscription;
    if (subscription->occupancy)
        subscription->listener->message(subscription->owner, &callback->message);
    subscription_release(subscription);
}

static struct memory_subscription *find_subscription(const struct memory_broker *memory,
                                                     struct slice channel)
{
    const struct occupancy *occupancy = occupancy_find(memory, channel);
    return occupancy ? occupancy->subscription : NULL;
}

static void report(struct memory_broker *memory, struct memory_subscription *subscription,
                   const struct broker_message *message)
{
    if (!subscription)
        return;
    struct message_callback *callback =
        callback_push(&memory->callbacks, deliver_message,
                      sizeof *callback + message->payload.len + message->key.len);
    *callback = (struct message_callback){subscription_retain(subscription), *message};
    char *space = callback->text;
    callback->message.payload = callback_copy(&space, message->payload);
    if (message->key.data)
        callback->message.key = callback_copy(&space, message->key);
}

void memory_report(struct memory_broker *broker, struct slice channel,
                   const struct broker_message *message)
{
    report(broker, find_subscription(broker, channel), message);
}

/* False if it was refused. */
static bool store(struct memory_broker *memory, struct slice channel,
                  struct stored_history *history, struct broker_message *message,
                  struct buffer *key_storage)
{
    bool is_state = history_limits(history)->kind == RULE_STATE;
    if (is_state && !state_key_read(message, key_storage))
        return false;
    if (message->payload.len > memory->options->max_payload_bytes) {
        message->origin = BROKER_OVERSIZED;
        message->payload = SLICE_NONE;
    }
    if (is_state)
        return state_store_put(&memory->state_store, &memory->history_store, channel, message);
    history_append(history, message);
    receipts_await(memory, channel, message->position);
    return true;
}

/* Says whether the channel has a subscription. */
static bool publish_one(struct memory_broker *memory, const struct broker_publication *publication,
                        struct broker_outcome *outcome)
{
    struct slice channel = publication->channel;
    struct memory_subscription *subscription = find_subscription(memory, channel);
    struct stored_history *history = NULL;
    if (!publication->transient)
        history = subscription ? subscription->history
                               : history_store_hold(&memory->history_store, channel);

    struct broker_message message = {.origin = publication->origin,
                                     .payload = publication->payload};
    struct buffer key_storage = {0};
    outcome->is_refused = history && !store(memory, channel, history, &message, &key_storage);
    outcome->position = message.position;
    if (!outcome->is_refused)
        report(memory, subscription, &message);
    buffer_free(&key_storage);
    if (!subscription)
        history_release(history);
    return subscription != NULL;
}

static void deliver_published(void *data)
{
    struct published_callback *callback = data;
    callback->done(callback->context, NULL, callback->heard);
}

/* An idempotency key is reserved with the outcomes as its holder. */
void memory_publish(struct broker *broker, const struct broker_publication *publications,
                    size_t count, struct slice idempotency_key, broker_published_fn *done,
                    void *context)
{
    struct memory_broker *memory = memory_broker_of(broker);
    struct reservations *keys = &memory->idempotency_keys;
    struct slice earlier =
        idempotency_key.len ? reservations_holder(keys, idempotency_key) : SLICE_NONE;
    struct buffer outcomes = {0};
    bool heard = false, is_news = false;
    for (size_t i = 0; i < count; i++) {
        struct broker_outcome outcome = {0};
        if (earlier.len > i * sizeof outcome)
            memcpy(&outcome, earlier.data + i * sizeof outcome, sizeof outcome);
        if (!earlier.data || outcome.is_refused) {
            is_news = true;
            heard |= publish_one(memory, &publications[i], &outcome) && i == 0;
        }
        if (publications[i].outcome)
            *publications[i].outcome = outcome;
        if (idempotency_key.len)
            buffer_add(&outcomes, (struct slice){(const char *)&outcome, sizeof outcome});
    }
    if (is_news && idempotency_key.len) {
        reservations_set(keys, idempotency_key, buffer_slice(&outcomes), IDEMPOTENCY_MS);
        reservations_shrink(keys, MAX_IDEMPOTENCY_BYTES);
    }
    buffer_free(&outcomes);
    if (done) {
        struct published_callback *callback =
            callback_push(&memory->callbacks, deliver_published, sizeof *callback);
        *callback = (struct published_callback){done, context, heard};
    }
}

void memory_clear(struct broker *broker, struct slice channel, broker_done_fn *done, void *context)
{
    struct memory_broker *memory = memory_broker_of(broker);
    struct stored_history *history = history_store_hold(&memory->history_store, channel);
    if (history) {
        struct broker_message message = {.origin = BROKER_CLEARED};
        history_clear(history);
        state_store_clear(&memory->state_store, channel);
        if (history_limits(history)->kind == RULE_STATE)
            history_number(history, &message);
        memory_report(memory, channel, &message);
    }
    history_release(history);
    memory_succeed(memory, done, context);
}
