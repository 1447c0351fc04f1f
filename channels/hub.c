#include "channels/hub.h"

#include <assert.h>

#include "base/loop.h"
#include "channels/acks.h"
#include "channels/counter.h"
#include "channels/fanout.h"
#include "channels/feed.h"
#include "channels/history.h"
#include "channels/member_index.h"
#include "channels/member_list.h"
#include "channels/names/channel_name.h"
#include "channels/presence.h"
#include "channels/replay.h"
#include "channels/state.h"
#include "channels/subscription.h"
#include "channels/subscription_index.h"

static void end_subscription(struct subscription *subscription);

void hubs_open(const struct fanout_options *options)
{
    fanout_open(options, (struct fanout_listener){replay_continue, state_seal});
    states_open();
    replays_open();
    feed_configure(end_subscription);
    history_configure(replays_detach_full);
    member_lists_configure(feed_admit_waiting);
}

void hubs_close(void)
{
    fanout_close();
}

struct hub *hub_new(const struct hub_options *options)
{
    struct hub *hub = xmalloc(sizeof *hub);
    *hub = (struct hub){.options = *options};
    return hub;
}

void hub_stop(struct hub *hub)
{
    acks_flush(hub);
}

void hub_allow_client_events(struct hub *hub, bool are_allowed)
{
    hub->options.client_events = are_allowed;
}

void hub_free(struct hub *hub)
{
    if (!hub)
        return;
    assert(!hub->channels.first);
    acks_free(hub);
    free(hub);
}

static struct channel *find_channel(const struct hub *hub, struct slice name)
{
    struct table_entry *entry = table_find(&hub->channels, name);
    return entry ? container_of(entry, struct channel, entry) : NULL;
}

static struct channel *open_channel(struct hub *hub, struct slice name)
{
    struct channel *channel = xmalloc(sizeof *channel + name.len);
    *channel = (struct channel){.hub = hub};
    memcpy(channel->name, name.data, name.len);
    name.data = channel->name;
    list_init(&channel->receivers);
    list_init(&channel->others);
    table_add(&hub->channels, &channel->entry, name);
    struct broker *broker = hub->options.broker;
    channel->source = broker->ops->subscribe(broker, name, &feed_listener, channel);
    return channel;
}

static void close_channel(struct channel *channel)
{
    struct broker *broker = channel_broker(channel);
    broker->ops->unsubscribe(broker, channel->source);
    fanout_seal(channel);
    state_free(channel);
    history_free(channel);
    counter_free(channel);
    member_list_free(channel);
    presence_free(channel);
    table_remove(&channel->hub->channels, &channel->entry);
    free(channel);
}

static void count_channel(const struct subscription *subscription, int change)
{
    struct subscriber *subscriber = subscription->subscriber;
    if (channel_is_internal(channel_name(subscription->channel)))
        return;
    subscriber->channel_count += (uint32_t)change;
    if (subscriber->ops->counted)
        subscriber->ops->counted(subscriber, change);
}

static bool is_acknowledged(const struct subscription *subscription)
{
    return subscription->state >= SUBSCRIPTION_REPLAYING;
}

static void subscribe_again(struct subscription *subscription, const struct hub_request *request)
{
    fanout_seal(subscription->channel);
    /* A cursor only repeats itself, where a URL names a channel twice. */
    if (request->restart || subscription->channel->state || request->acked_by.data ||
        (request->since && !request->resumed)) {
        subscription->is_resumed &= !request->restart;
        subscription->is_repeated = true;
        replay_free(subscription);
        replay_prepare(subscription, request);
        replay_start(subscription);
    } else {
        replay_choose(subscription, request);
        subscription_acknowledge(subscription, subscription->state, replay_position(subscription));
    }
}

/* One answer serves both requests, so the later one says where it starts, unless the first resumes.
 */
static void amend(struct subscription *subscription, const struct hub_request *request)
{
    if (!request->since && !request->last && !request->acked_by.data &&
        !request->choice.key_count && !request->choice.interval_ms)
        return;
    if (subscription->is_resumed || (subscription->replay && replay_position(subscription)))
        return;
    replay_free(subscription);
    replay_prepare(subscription, request);
    if (subscription->state == SUBSCRIPTION_LOCATING) {
        subscription->state = SUBSCRIPTION_WAITING;
        feed_admit(subscription);
    }
}

bool hub_subscribe(struct hub *hub, struct subscriber *subscriber,
                   const struct hub_request *request)
{
    struct channel *channel = find_channel(hub, request->channel);
    struct subscription *subscription = subscription_find(subscriber, channel);
    if (subscription) {
        subscription->grant = request->grant;
        subscription->is_unasked &= request->unasked;
        bool is_repeat = is_acknowledged(subscription);
        if (is_repeat)
            subscribe_again(subscription, request);
        else
            amend(subscription, request);
        return is_repeat;
    }

    subscription = xmalloc(sizeof *subscription);
    *subscription = (struct subscription){
        .subscriber = subscriber,
        .channel = channel ? channel : open_channel(hub, request->channel),
        .grant = request->grant,
        .is_resumed = request->resumed,
        .is_unseen = request->unseen,
        .is_held = request->held,
        .is_unasked = request->unasked,
    };
    list_append(&subscription->channel->others, &subscription->in_channel);
    subscription_link(subscription);
    count_channel(subscription, 1);
    if (request->member) {
        subscription->membership = xmalloc(sizeof *subscription->membership);
        *subscription->membership = (struct membership){.member = member_copy(request->member)};
        member_index_add(subscription);
    }
    replay_prepare(subscription, request);
    feed_admit(subscription);
    return true;
}

static void end_subscription(struct subscription *subscription)
{
    struct channel *channel = subscription->channel;
    struct membership *membership = subscription->membership;
    if (membership) {
        struct broker *broker = channel_broker(channel);
        if (membership->member_ref)
            broker->ops->leave(broker, membership->member_ref);
        member_index_remove(subscription);
        free(membership->member);
        free(membership);
    }
    if (is_acknowledged(subscription))
        subscription_count(subscription, -1);
    count_channel(subscription, -1);
    replay_free(subscription);
    list_remove(&subscription->in_channel);
    subscription_unlink(subscription);
    free(subscription);
    if (list_empty(&channel->receivers) && list_empty(&channel->others))
        close_channel(channel);
}

void hub_release(struct hub *hub, struct subscriber *subscriber, struct slice channel)
{
    struct subscription *subscription = subscription_find(subscriber, find_channel(hub, channel));
    if (!subscription)
        return;
    subscription->is_held = false;
    if (subscription->state == SUBSCRIPTION_WAITING)
        feed_admit(subscription);
}

bool hub_has_subscription(const struct hub *hub, const struct subscriber *subscriber,
                          struct slice channel)
{
    return subscription_find(subscriber, find_channel(hub, channel)) != NULL;
}

void hub_unsubscribe(struct hub *hub, struct subscriber *subscriber, struct slice channel)
{
    struct subscription *subscription = subscription_find(subscriber, find_channel(hub, channel));
    if (subscription)
        end_subscription(subscription);
}

void hub_change_member(struct hub *hub, struct subscriber *subscriber, struct slice channel,
                       const struct broker_member *member)
{
    struct subscription *subscription = subscription_find(subscriber, find_channel(hub, channel));
    if (!subscription || !subscription->membership || !is_acknowledged(subscription))
        return;
    struct broker *broker = hub->options.broker;
    member_index_remove(subscription);
    struct membership former = *subscription->membership;
    *subscription->membership =
        (struct membership){.member = member_copy(member),
                            .member_ref = broker->ops->join(broker, subscription->channel->source,
                                                            member, subscription)};
    member_index_add(subscription);
    broker->ops->leave(broker, former.member_ref);
    free(former.member);
}

void hub_collect(struct hub *hub, struct slice channel)
{
    struct channel *found = find_channel(hub, channel);
    if (found)
        fanout_seal(found);
}

bool hub_ack(struct hub *hub, struct slice channel, struct slice user_id, uint64_t position)
{
    struct channel *found = find_channel(hub, channel);
    if (!found || position > found->position)
        return false;
    acks_add(found, user_id, position);
    return true;
}

void hub_leave_all(struct subscriber *subscriber, bool collect)
{
    for (struct list *link; (link = list_pop(&subscriber->subscriptions));) {
        struct subscription *subscription = container_of(link, struct subscription, in_subscriber);
        if (collect)
            fanout_seal(subscription->channel);
        end_subscription(subscription);
    }
}

bool hub_is_subscribed(const struct hub *hub, const struct subscriber *subscriber,
                       struct slice channel, struct slice *user_id)
{
    const struct subscription *found = subscription_find(subscriber, find_channel(hub, channel));
    if (user_id)
        *user_id = found && found->membership ? found->membership->member->is.user_id : SLICE_NONE;
    return found && is_acknowledged(found);
}

bool hub_owes_answer(const struct hub *hub, const struct subscriber *subscriber,
                     struct slice channel)
{
    const struct subscription *found = subscription_find(subscriber, find_channel(hub, channel));
    return found && (!is_acknowledged(found) || found->is_repeated);
}

uint8_t hub_grant(const struct hub *hub, const struct subscriber *subscriber, struct slice channel)
{
    const struct subscription *found = subscription_find(subscriber, find_channel(hub, channel));
    return found ? found->grant : 0;
}

void hub_set_grant(const struct hub *hub, struct subscriber *subscriber, struct slice channel,
                   uint8_t grant)
{
    struct subscription *found = subscription_find(subscriber, find_channel(hub, channel));
    if (found)
        found->grant = grant;
}

void hub_list_granted(const struct subscriber *subscriber, uint32_t grants,
                      struct string_list *channels)
{
    list_for_each(link, &subscriber->subscriptions) {
        const struct subscription *each = container_of(link, struct subscription, in_subscriber);
        if (grants & 1U << each->grant)
            string_list_add(channels, channel_name(each->channel));
    }
}

uint64_t *hub_find_user(const struct hub *hub, struct slice user_id, size_t *count)
{
    struct buffer name = {0};
    const struct channel *online = find_channel(hub, online_channel_name(&name, user_id));
    buffer_free(&name);
    return member_index_find(hub, user_id, online, count);
}

uint64_t hub_deliveries(const struct hub *hub)
{
    return hub->deliveries;
}

static void show_channel(const struct channel *channel, hub_channel_fn *visit, void *context)
{
    if (!channel_is_internal(channel_name(channel)))
        visit(context, &(struct hub_channel_view){
                           .name = channel_name(channel),
                           .subscribers = channel->subscriber_count,
                           .members = table_count(&channel->members),
                           .events_a_second = meter_read(&channel->events, loop_now_ms()),
                           .has_history = channel->position && !channel->state,
                           .has_state = channel->state != NULL});
}

void hub_each_channel(const struct hub *hub, hub_channel_fn *visit, void *context)
{
    table_for_each(entry, &hub->channels)
        show_channel(container_of(entry, struct channel, entry), visit, context);
}

void hub_each_subscription(const struct subscriber *subscriber, hub_channel_fn *visit,
                           void *context)
{
    list_for_each(link, &subscriber->subscriptions)
        show_channel(container_of(link, struct subscription, in_subscriber)->channel, visit,
                     context);
}

size_t hub_each_member(const struct hub *hub, struct slice channel,
                       void (*visit)(void *context, const struct broker_member *member),
                       void *context)
{
    const struct channel *found = find_channel(hub, channel);
    if (!found)
        return 0;
    if (visit)
        table_for_each(entry, &found->members)
            visit(context, &container_of(entry, struct member, entry)->is);
    return table_count(&found->members);
}
