/* Subscriptions, subscriber counts and the transitions that follow from them. */
#include "channels/broker/memory/state.h"
#include "channels/names/channel_name.h"

struct transition_callback {
    const struct broker_options *options;
    struct broker_transition transition;
    char text[];
};

struct ready_callback {
    struct memory_subscription *subscription;
    struct broker_snapshot snapshot;
    struct broker_member members[];
};

struct count_callback {
    struct memory_subscription *subscription;
    uint64_t subscribers;
};

struct occupancy *occupancy_find(const struct memory_broker *broker, struct slice channel)
{
    struct table_entry *entry = table_find(&broker->channels, channel);
    return entry ? container_of(entry, struct occupancy, entry) : NULL;
}

void occupancy_free_if_unused(struct occupancy *occupancy)
{
    if (occupancy->subscription || table_count(&occupancy->members) ||
        timer_running(&occupancy->vacancy) || timer_running(&occupancy->recount))
        return;
    table_remove(&occupancy->broker->channels, &occupancy->entry);
    free(occupancy);
}

static void deliver_transition(void *data)
{
    struct transition_callback *callback = data;
    if (callback->options->transition)
        callback->options->transition(callback->options->context, &callback->transition);
}

void memory_transition(struct memory_broker *broker, const struct broker_transition *transition)
{
    if (!broker->options->transition)
        return;
    struct transition_callback *callback =
        callback_push(&broker->callbacks, deliver_transition,
                      sizeof *callback + transition->channel.len + transition->user_id.len);
    *callback = (struct transition_callback){broker->options, *transition};
    char *space = callback->text;
    callback->transition.channel = callback_copy(&space, transition->channel);
    if (transition->user_id.data)
        callback->transition.user_id = callback_copy(&space, transition->user_id);
}

void occupancy_report(struct occupancy *occupancy, enum broker_transition_kind kind,
                      struct slice user_id)
{
    memory_transition(occupancy->broker,
                      &(struct broker_transition){.kind = kind,
                                                  .channel = table_key(&occupancy->entry),
                                                  .user_id = user_id,
                                                  .count = occupancy->subscribers});
}

static void deliver_ready(void *data)
{
    struct ready_callback *callback = data;
    struct memory_subscription *subscription = callback->subscription;
    if (subscription->occupancy)
        subscription->listener->ready(subscription->owner, &callback->snapshot);
    subscription_release(subscription);
}

static void report_ready(struct memory_subscription *subscription)
{
    struct occupancy *occupancy = subscription->occupancy;
    struct ready_callback *callback = callback_push(&occupancy->broker->callbacks, deliver_ready,
                                                    sizeof *callback + members_size(occupancy));
    callback->subscription = subscription_retain(subscription);
    callback->snapshot =
        (struct broker_snapshot){.head = history_head(subscription->history),
                                 .members = callback->members,
                                 .member_count = members_copy(occupancy, callback->members)};
}

static void deliver_interrupted(void *data)
{
    struct memory_subscription *subscription = *(struct memory_subscription **)data;
    if (subscription->occupancy)
        subscription->listener->interrupted(subscription->owner);
    subscription_release(subscription);
}

static bool follows_rule(const struct memory_subscription *subscription,
                         const struct history_rule *rule)
{
    if (!rule || !subscription->history)
        return !rule && !subscription->history;
    return rule->kind == history_limits(subscription->history)->kind;
}

void memory_reconfigure(struct broker *broker)
{
    struct memory_broker *memory = memory_broker_of(broker);
    const struct history_rules *rules = memory->history_store.rules = memory->options->history;
    table_for_each(entry, &memory->channels) {
        struct memory_subscription *subscription =
            container_of(entry, struct occupancy, entry)->subscription;
        if (!subscription ||
            follows_rule(subscription, history_rules_match(rules, table_key(entry))))
            continue;
        history_release(subscription->history);
        subscription->awaits_rule = true;
        *(struct memory_subscription **)callback_push(&memory->callbacks, deliver_interrupted,
                                                      sizeof subscription) =
            subscription_retain(subscription);
    }
    receipts_keep_waits(memory, rules);
    state_store_keep(&memory->state_store, rules);
    history_store_reconfigure(&memory->history_store);
    table_for_each(entry, &memory->channels) {
        struct memory_subscription *subscription =
            container_of(entry, struct occupancy, entry)->subscription;
        if (subscription && subscription->awaits_rule) {
            subscription->awaits_rule = false;
            subscription->history = history_store_hold(&memory->history_store, table_key(entry));
            report_ready(subscription);
        } else if (subscription && subscription->listener->limits_changed) {
            subscription->listener->limits_changed(subscription->owner);
        }
    }
}

struct broker_subscription *memory_subscribe(struct broker *broker, struct slice channel,
                                             const struct broker_listener *listener, void *owner)
{
    struct memory_broker *memory = memory_broker_of(broker);
    struct occupancy *occupancy = occupancy_find(memory, channel);
    if (!occupancy) {
        occupancy = xmalloc(sizeof *occupancy + channel.len);
        *occupancy = (struct occupancy){.broker = memory};
        memcpy(occupancy->name, channel.data, channel.len);
        table_add(&memory->channels, &occupancy->entry,
                  (struct slice){occupancy->name, channel.len});
    }
    struct memory_subscription *subscription = occupancy->subscription =
        xmalloc(sizeof *subscription);
    *subscription =
        (struct memory_subscription){.occupancy = occupancy,
                                     .history = history_store_hold(&memory->history_store, channel),
                                     .listener = listener,
                                     .owner = owner,
                                     .references = 1};

    report_ready(subscription);
    return (struct broker_subscription *)subscription;
}

void memory_unsubscribe(struct broker *broker, struct broker_subscription *handle)
{
    struct memory_subscription *subscription = memory_subscription_of(handle);
    struct occupancy *occupancy = subscription->occupancy;
    memory_set_count(broker, handle, 0);
    history_release(subscription->history);
    subscription->occupancy = NULL;
    subscription_release(subscription);
    occupancy->subscription = NULL;
    occupancy_free_if_unused(occupancy);
}

static void deliver_count(void *data)
{
    struct count_callback *callback = data;
    struct memory_subscription *subscription = callback->subscription;
    if (subscription->occupancy)
        subscription->listener->count(subscription->owner, callback->subscribers);
    subscription_release(subscription);
}

static void announce_count(struct occupancy *occupancy)
{
    if (occupancy->subscription) {
        struct count_callback *callback =
            callback_push(&occupancy->broker->callbacks, deliver_count, sizeof *callback);
        *callback = (struct count_callback){subscription_retain(occupancy->subscription),
                                            occupancy->subscribers};
    }
    occupancy_report(occupancy, BROKER_COUNT_CHANGED, SLICE_NONE);
}

static void on_recount(struct timer *timer)
{
    struct occupancy *occupancy = container_of(timer, struct occupancy, recount);
    announce_count(occupancy);
    occupancy_free_if_unused(occupancy);
}

static void on_vacancy(struct timer *timer)
{
    struct occupancy *occupancy = container_of(timer, struct occupancy, vacancy);
    occupancy_report(occupancy, BROKER_VACATED, SLICE_NONE);
    occupancy_free_if_unused(occupancy);
}

void memory_set_count(struct broker *broker, struct broker_subscription *handle,
                      uint64_t subscribers)
{
    const struct broker_options *options = memory_broker_of(broker)->options;
    struct occupancy *occupancy = memory_subscription_of(handle)->occupancy;
    uint64_t before = occupancy->subscribers;
    if (subscribers == before)
        return;
    occupancy->subscribers = subscribers;

    if (!subscribers && options->transition)
        timer_start(&occupancy->vacancy, options->leave_grace_ms, on_vacancy);
    else if (timer_running(&occupancy->vacancy))
        timer_stop(&occupancy->vacancy);
    else if (!before)
        occupancy_report(occupancy, BROKER_OCCUPIED, SLICE_NONE);

    /* All the changes of one tick make one announcement. */
    if (options->announce_counts && !timer_running(&occupancy->recount) &&
        !channel_is_presence(table_key(&occupancy->entry)))
        timer_start(&occupancy->recount, 0, on_recount);
}

void occupancies_settle(struct memory_broker *broker)
{
    table_for_each(entry, &broker->channels) {
        struct occupancy *occupancy = container_of(entry, struct occupancy, entry);
        members_settle(occupancy);
        if (timer_running(&occupancy->recount))
            announce_count(occupancy);
        if (timer_running(&occupancy->vacancy))
            occupancy_report(occupancy, BROKER_VACATED, SLICE_NONE);
        timer_stop(&occupancy->recount);
        timer_stop(&occupancy->vacancy);
        occupancy_free_if_unused(occupancy);
    }
}
