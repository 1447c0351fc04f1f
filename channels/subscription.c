#include "channels/subscription.h"

#include "channels/member_list.h"
#include "channels/messages.h"
#include "channels/names/channel_name.h"

void subscription_count(const struct subscription *subscription, int change)
{
    struct channel *channel = subscription->channel;
    if (subscription->is_unseen || channel_is_internal(channel_name(channel)))
        return;
    metric_add(METRIC_SUBSCRIPTIONS, change);
    bool was_empty = !channel->subscriber_count;
    channel->subscriber_count += (uint32_t)change;
    if (was_empty || !channel->subscriber_count)
        metric_add(METRIC_CHANNELS, change);
    struct broker *broker = channel_broker(channel);
    broker->ops->set_count(broker, channel->source, channel->subscriber_count);
}

void subscription_acknowledge(struct subscription *subscription, enum subscription_state state,
                              uint64_t position)
{
    struct channel *channel = subscription->channel;
    if (subscription->state < SUBSCRIPTION_REPLAYING && state != SUBSCRIPTION_SILENT) {
        list_remove(&subscription->in_channel);
        list_append(&channel->receivers, &subscription->in_channel);
        subscription->first_unseen = channel->open ? channel->open->count : 0;
        subscription_count(subscription, 1);
    }
    subscription->state = state;
    subscription->is_repeated = false;
    /* Or a client would take it for the answer to a subscribe of its own, with its replay. */
    if (subscription->is_unasked)
        subscription_send(subscription, "crier:unasked", SLICE("{}"), 0);
    subscription->is_unasked = false;
    if (channel_is_presence(channel_name(channel)))
        member_list_send(subscription, position);
    else if (!channel_is_internal(channel_name(channel)))
        subscription_send(subscription, SUBSCRIPTION_SUCCEEDED, SLICE("{}"), position);
    struct subscriber *subscriber = subscription->subscriber;
    if (!subscription->was_refused)
        subscriber->ops->subscribed(subscriber, channel_name(channel), position);
}
