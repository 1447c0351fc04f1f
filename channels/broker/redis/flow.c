/* Reports a ready subscription's messages, gaps and pages, in the order in which Redis had them. */
#include "channels/broker/redis/reads.h"
#include "channels/broker/redis/subscription_state.h"
#include "channels/names/channel_name.h"

enum {
    MAX_HELD_BYTES = 32 * 1024 * 1024
};

struct held_messages {
    struct buffer bytes; /* a size_t and that many bytes, for each message */
    size_t taken;
};

/* Reports the gaps up to `until`. One that is older than the head has no place in the chain. */
static void report_gaps(struct subscription *subscription, uint64_t until)
{
    const struct redis_shard_view *view = subscription->view;
    if (subscription->view_version == view->version || !subscription->storage)
        return;
    uint64_t gap = redis_gap_between(view->gaps, subscription->slot, channel_of(subscription),
                                     subscription->last_gap, until);
    if (!redis_gap_between(view->gaps, subscription->slot, channel_of(subscription), until,
                           UINT64_MAX))
        subscription->view_version = view->version;
    if (!gap)
        return;
    struct broker_message message = {.origin = BROKER_BREAK,
                                     .is_rollback = view->gaps->are_rollbacks};
    subscription->last_gap = gap;
    if (gap > subscription->head) {
        message.previous = subscription->head;
        message.position = subscription->head = gap;
    }
    subscription->listener->message(subscription->owner, &message);
}

static void report_message(struct subscription *subscription, struct envelope *envelope)
{
    struct broker_message *message = &envelope->message;
    if (message->position) {
        if (message->position <= subscription->covered_position)
            return;
        report_gaps(subscription, message->position - 1);
        if (message->previous == subscription->stored)
            message->previous = subscription->head;
        subscription->head = subscription->stored = message->position;
        subscription->covered_position = 0;
    }
    if (is_live(subscription))
        subscription->listener->message(subscription->owner, message);
}

static void report_joined(struct subscription *subscription, uint64_t token)
{
    list_for_each(link, &subscription->joining) {
        struct member_ref *ref = container_of(link, struct member_ref, link);
        if (ref->ref.token == token) {
            ref->ref.token = 0;
            list_remove(link);
            subscription->listener->joined(ref->owner);
            return;
        }
    }
}

static void report_notice(struct subscription *subscription, const struct envelope *notice)
{
    const struct broker_listener *listener = subscription->listener;
    if (notice->kind == ENVELOPE_COUNT) {
        if (subscription->all->app->options->announce_counts && listener->count)
            listener->count(subscription->owner, notice->number);
        return;
    }
    if (subscription->wants_snapshot || !channel_has_members(channel_of(subscription)))
        return;
    if (notice->version > subscription->covered_version) {
        subscription->covered_version = 0;
        if (notice->kind == ENVELOPE_MEMBER_ADDED)
            listener->member_added(subscription->owner, &notice->member);
        else
            listener->member_removed(subscription->owner, notice->member.user_id);
    }
    if (notice->number && is_live(subscription))
        report_joined(subscription, notice->number);
}

static void report_payload(struct subscription *subscription, struct slice payload)
{
    struct broker_message message = {.origin = BROKER_FROM_BACKEND, .payload = payload};
    /* The limit is on events, not on what workers tell each other. */
    if (payload.len > subscription->all->app->options->max_payload_bytes &&
        !channel_is_internal(channel_of(subscription)))
        message = (struct broker_message){.origin = BROKER_OVERSIZED};
    subscription->listener->message(subscription->owner, &message);
}

static void report(struct subscription *subscription, struct slice bytes)
{
    struct envelope envelope;
    if (!envelope_take(&bytes, &envelope)) {
        report_payload(subscription, bytes);
        return;
    }
    do {
        if (envelope.kind == ENVELOPE_MESSAGE)
            report_message(subscription, &envelope);
        else
            report_notice(subscription, &envelope);
    } while (is_live(subscription) && envelope_take(&bytes, &envelope));
}

static bool is_holding(const struct subscription *subscription)
{
    return subscription->snapshot || !list_empty(&subscription->reads) || subscription->held;
}

static struct slice take_held(struct held_messages *held)
{
    struct slice bytes = {held->bytes.data + held->taken + sizeof bytes.len, 0};
    memcpy(&bytes.len, held->bytes.data + held->taken, sizeof bytes.len);
    held->taken += sizeof bytes.len + bytes.len;
    return bytes;
}

void redis_flow_drop_held(struct subscription *subscription)
{
    if (subscription->held)
        buffer_free(&subscription->held->bytes);
    free(subscription->held);
    subscription->held = NULL;
}

void redis_flow_release(void *context)
{
    struct subscription *subscription = context;
    while (is_live(subscription) && !subscription->snapshot) {
        struct redis_read *read =
            list_empty(&subscription->reads)
                ? NULL
                : container_of(subscription->reads.next, struct redis_read, link);
        if (read && !read->is_answered)
            return;
        if (read && read->chain.stored <= subscription->stored) {
            bool is_same_data = read->chain.stored == subscription->stored;
            redis_read_finish(read, is_same_data ? subscription->head : 0);
        } else if (subscription->held &&
                   subscription->held->taken < subscription->held->bytes.len) {
            report(subscription, take_held(subscription->held));
        } else {
            redis_flow_drop_held(subscription);
            if (!read)
                report_gaps(subscription, UINT64_MAX);
            return;
        }
    }
}

static void hold(struct subscription *subscription, struct slice bytes)
{
    if (!subscription->held)
        subscription->held = xcalloc(1, sizeof *subscription->held);
    struct buffer *held = &subscription->held->bytes;
    if (held->len > MAX_HELD_BYTES) {
        redis_subscription_stop_hearing(subscription);
        return;
    }
    buffer_add(held, (struct slice){(const char *)&bytes.len, sizeof bytes.len});
    buffer_add(held, bytes);
    redis_flow_release(subscription);
}

void redis_flow_on_sharded(struct redis_subscription *source, struct slice name, struct slice bytes)
{
    (void)name;
    struct subscription *subscription = container_of(source, struct subscription, sharded);
    if (subscription->view && is_holding(subscription))
        hold(subscription, bytes);
    else if (is_live(subscription))
        report(subscription, bytes);
}

void redis_flow_on_classic(struct redis_subscription *source, struct slice name,
                           struct slice payload)
{
    (void)name;
    struct subscription *subscription = container_of(source, struct classic, source)->subscription;
    if (subscription->view && is_holding(subscription)) {
        struct buffer envelope = {0};
        bool fits = payload.len <= subscription->all->app->options->max_payload_bytes;
        envelope_wrap(&envelope, fits ? BROKER_FROM_BACKEND : BROKER_OVERSIZED,
                      fits ? payload : SLICE_NONE);
        hold(subscription, buffer_slice(&envelope));
        buffer_free(&envelope);
    } else if (is_live(subscription)) {
        report_payload(subscription, payload);
    }
}

void redis_read(struct broker *broker, const struct broker_query *query, broker_page_fn *done,
                void *context)
{
    struct redis_app *app = redis_app_of(broker);
    struct subscription *subscription =
        subscription_of(table_find(&app->subscriptions->table, query->channel));
    struct redis_read *read = redis_read_start(app, query, done, context);
    if (subscription && is_live(subscription)) {
        read->answered = redis_flow_release;
        read->owner = subscription;
        list_append(&subscription->reads, &read->link);
    }
}
