#include "channels/feed.h"

#include "channels/acks.h"
#include "channels/counter.h"
#include "channels/history.h"
#include "channels/member_list.h"
#include "channels/messages.h"
#include "channels/names/channel_name.h"
#include "channels/presence.h"
#include "channels/replay.h"
#include "channels/state.h"
#include "channels/subscription.h"

static void (*end_subscription)(struct subscription *subscription);

void feed_configure(void (*end)(struct subscription *subscription))
{
    end_subscription = end;
}

void feed_admit(struct subscription *subscription)
{
    struct channel *channel = subscription->channel;
    if (!channel->is_ready || channel->is_behind)
        return;
    struct membership *membership = subscription->membership;
    if (subscription->is_held) {
        replay_read_ahead(subscription);
    } else if (membership && !membership->member_ref) {
        if (member_list_is_busy(channel))
            return;
        struct broker *broker = channel_broker(channel);
        subscription->state = SUBSCRIPTION_JOINING;
        membership->member_ref =
            broker->ops->join(broker, channel->source, &membership->member->is, subscription);
    } else if (membership && channel_is_online(channel_name(channel))) {
        subscription_acknowledge(subscription, SUBSCRIPTION_SILENT, 0);
    } else {
        replay_start(subscription);
    }
}

void feed_admit_waiting(struct channel *channel)
{
    list_for_each(link, &channel->others) {
        struct subscription *subscription = container_of(link, struct subscription, in_channel);
        if (subscription->state == SUBSCRIPTION_WAITING)
            feed_admit(subscription);
    }
}

static void on_joined(void *ref_owner)
{
    struct subscription *subscription = ref_owner;
    if (subscription->state != SUBSCRIPTION_JOINING)
        return; /* it changed its member ref in hub_change_member() */
    subscription->state = SUBSCRIPTION_WAITING;
    if (member_list_is_busy(subscription->channel))
        member_list_defer(subscription->channel);
    else
        feed_admit(subscription);
}

/* Whether clients can send events here that its history would not bring back. */
static bool has_unstored_client_events(const struct channel *channel)
{
    struct slice name = channel_name(channel);
    if (!channel->hub->options.client_events ||
        !(channel_is_private(name) || channel_is_presence(name)))
        return false;
    const struct broker *broker = channel_broker(channel);
    const struct history_rule *rule = broker->ops->history_rule(broker, name);
    return !rule || !rule->client_events || channel_is_cache(name);
}

static void resume_state(struct channel *channel, uint64_t head)
{
    bool is_new = !channel->state;
    state_on_ready(channel, head);
    if (is_new) {
        replays_enter_state(channel);
        history_free(channel);
    }
}

static void on_ready(void *owner, const struct broker_snapshot *snapshot)
{
    struct channel *channel = owner;
    const struct broker *broker = channel_broker(channel);
    const struct history_rule *rule =
        snapshot->head ? broker->ops->history_rule(broker, channel_name(channel)) : NULL;
    bool is_state = rule && rule->kind == RULE_STATE;
    if (channel->state && !is_state) {
        replays_leave_state(channel);
        state_free(channel);
    }
    bool was_interrupted = channel->was_ready && !channel->is_ready;
    bool can_catch_up = is_state ? channel->state != NULL : channel->position && snapshot->head;
    channel->is_ready = channel->was_ready = true;
    channel->is_behind = false;

    if (!can_catch_up)
        channel->position = snapshot->head;
    if (was_interrupted && !channel_is_internal(channel_name(channel)) &&
        (!can_catch_up || has_unstored_client_events(channel)))
        channel_publish_gap(channel, GAP_BROKER_LOST, can_catch_up ? 0 : channel->position);
    presence_replace(channel, snapshot);

    if (is_state)
        resume_state(channel, snapshot->head);
    else if (channel->position != snapshot->head)
        history_catch_up(channel, feed_admit_waiting);
    history_resume(channel);
    feed_admit_waiting(channel);
}

static void on_interrupted(void *owner)
{
    struct channel *channel = owner;
    member_list_admit_deferred(channel);
    channel->is_ready = false;
    if (channel->state)
        state_on_interrupted(channel);
}

/* It has no place in the chain, so what is kept for later subscribers does not show it. */
static void on_late_break(struct channel *channel, const struct broker_message *message)
{
    history_drop_pages(channel);
    if (channel->state)
        state_note_missed(channel, message);
    channel_publish(channel, message);
}

static void on_message(void *owner, const struct broker_message *message)
{
    struct channel *channel = owner;
    member_list_admit_deferred(channel);
    if (channel->state && message->position) {
        state_on_message(channel, message);
    } else if (message->origin == BROKER_ACKED) {
        acks_announce(channel, message);
    } else if (message->origin == BROKER_CLEARED) {
        history_drop_pages(channel);
    } else if (message->origin == BROKER_BREAK && !message->position) {
        on_late_break(channel, message);
    } else if (!message->position || !channel->position) {
        channel_publish(channel, message);
    } else if (!channel->is_behind && message->previous == channel->position) {
        channel->position = message->position;
        channel_publish(channel, message);
    } else {
        history_catch_up(channel, feed_admit_waiting);
    }
}

static void on_member_added(void *owner, const struct broker_member *member)
{
    presence_add(owner, member);
}

static void on_member_removed(void *owner, struct slice user_id)
{
    presence_remove(owner, user_id);
}

static void on_count(void *owner, uint64_t subscribers)
{
    counter_update(owner, subscribers);
}

static void refuse(struct subscription *subscription)
{
    struct subscriber *subscriber = subscription->subscriber;
    struct slice name = channel_name(subscription->channel);
    if (!subscriber->ops->refused || subscription->state == SUBSCRIPTION_SILENT ||
        subscription->was_refused)
        return;
    if (!channel_is_internal(name)) {
        subscriber->ops->refused(subscriber, name);
        end_subscription(subscription);
    } else if (subscription->membership) {
        /* A user who cannot be shown as online may still use the channels that need no write. */
        subscription->was_refused = true;
        subscriber->ops->refused(subscriber, name);
    }
}

static void on_refused(void *owner, const char *why)
{
    (void)why;
    struct channel *channel = owner;
    member_list_admit_deferred(channel);
    /* The channel may go with the last of them. */
    struct list *link = channel->others.next;
    for (bool is_last = list_empty(&channel->others); !is_last;) {
        struct subscription *subscription = container_of(link, struct subscription, in_channel);
        link = link->next;
        is_last = link == &channel->others;
        refuse(subscription);
    }
}

static void on_limits_changed(void *owner)
{
    struct channel *channel = owner;
    if (channel->state)
        state_on_limits_changed(channel);
}

const struct broker_listener feed_listener = {
    .ready = on_ready,
    .interrupted = on_interrupted,
    .message = on_message,
    .member_added = on_member_added,
    .member_removed = on_member_removed,
    .count = on_count,
    .joined = on_joined,
    .refused = on_refused,
    .limits_changed = on_limits_changed,
};
