/* Subscriptions, subscriber counts and the transitions that follow from them. */
#include "channels/broker/memory/state.h"
#include "channels/channel_name.h"

struct transition_notice {
    const struct broker_options *options;
    struct broker_transition transition;
    char text[];
};

struct ready_notice {
    struct memory_subscription *subscription;
    struct broker_snapshot snapshot;
    struct broker_member members[];
};

struct count_notice {
    struct memory_subscription *subscription;
    uint64_t subscribers;
};

struct room *room_find(const struct memory_broker *broker, struct slice channel)
{
    struct table_entry *entry = table_find(&broker->rooms, channel);
    return entry ? container_of(entry, struct room, entry) : NULL;
}

void room_free_if_unused(struct room *room)
{
    if (room->subscription || table_count(&room->members) || timer_running(&room->vacancy) ||
        timer_running(&room->recount))
        return;
    table_remove(&room->broker->rooms, &room->entry);
    free(room);
}

static void deliver_transition(void *data)
{
    struct transition_notice *notice = data;
    notice->options->transition(notice->options->context, &notice->transition);
}

void room_report(struct room *room, enum broker_transition_kind kind, struct slice user_id)
{
    struct memory_broker *broker = room->broker;
    if (!broker->options.transition)
        return;
    struct slice channel = table_key(&room->entry);
    struct transition_notice *notice = notice_push(&broker->notices, deliver_transition,
                                                   sizeof *notice + channel.len + user_id.len);
    char *space = notice->text;
    notice->options = &broker->options;
    notice->transition = (struct broker_transition){.kind = kind, .count = room->subscribers};
    notice->transition.channel = notice_copy(&space, channel);
    if (user_id.data)
        notice->transition.user_id = notice_copy(&space, user_id);
}

static void deliver_ready(void *data)
{
    struct ready_notice *notice = data;
    struct memory_subscription *subscription = notice->subscription;
    if (subscription->room)
        subscription->listener->ready(subscription->owner, &notice->snapshot);
    subscription_release(subscription);
}

struct broker_subscription *memory_subscribe(struct broker *broker, struct slice channel,
                                             const struct broker_listener *listener, void *owner)
{
    struct memory_broker *memory = memory_broker_of(broker);
    struct room *room = room_find(memory, channel);
    if (!room) {
        room = xmalloc(sizeof *room + channel.len);
        *room = (struct room){.broker = memory};
        memcpy(room->name, channel.data, channel.len);
        table_add(&memory->rooms, &room->entry, (struct slice){room->name, channel.len});
    }
    struct memory_subscription *subscription = room->subscription = xmalloc(sizeof *subscription);
    *subscription = (struct memory_subscription){.room = room,
                                                 .history = archive_hold(&memory->archive, channel),
                                                 .listener = listener,
                                                 .owner = owner,
                                                 .references = 1};

    struct ready_notice *notice =
        notice_push(&memory->notices, deliver_ready, sizeof *notice + members_size(room));
    notice->subscription = subscription_retain(subscription);
    notice->snapshot.head = history_head(subscription->history);
    notice->snapshot.members = notice->members;
    notice->snapshot.member_count = members_copy(room, notice->members);
    return (struct broker_subscription *)subscription;
}

void memory_unsubscribe(struct broker *broker, struct broker_subscription *handle)
{
    struct memory_subscription *subscription = memory_subscription_of(handle);
    struct room *room = subscription->room;
    memory_set_count(broker, handle, 0);
    history_release(subscription->history);
    subscription->room = NULL;
    subscription_release(subscription);
    room->subscription = NULL;
    room_free_if_unused(room);
}

static void deliver_count(void *data)
{
    struct count_notice *notice = data;
    struct memory_subscription *subscription = notice->subscription;
    if (subscription->room)
        subscription->listener->count(subscription->owner, notice->subscribers);
    subscription_release(subscription);
}

static void announce_count(struct room *room)
{
    if (room->subscription) {
        struct count_notice *notice =
            notice_push(&room->broker->notices, deliver_count, sizeof *notice);
        *notice = (struct count_notice){subscription_retain(room->subscription), room->subscribers};
    }
    room_report(room, BROKER_COUNT_CHANGED, SLICE_NONE);
}

static void on_recount(struct timer *timer)
{
    struct room *room = container_of(timer, struct room, recount);
    announce_count(room);
    room_free_if_unused(room);
}

static void on_vacancy(struct timer *timer)
{
    struct room *room = container_of(timer, struct room, vacancy);
    room_report(room, BROKER_VACATED, SLICE_NONE);
    room_free_if_unused(room);
}

void memory_set_count(struct broker *broker, struct broker_subscription *handle,
                      uint64_t subscribers)
{
    const struct broker_options *options = &memory_broker_of(broker)->options;
    struct room *room = memory_subscription_of(handle)->room;
    uint64_t before = room->subscribers;
    if (subscribers == before)
        return;
    room->subscribers = subscribers;

    if (!subscribers && options->transition)
        timer_start(&room->vacancy, options->leave_grace_ms, on_vacancy);
    else if (timer_running(&room->vacancy))
        timer_stop(&room->vacancy);
    else if (!before)
        room_report(room, BROKER_OCCUPIED, SLICE_NONE);

    /* All the changes of one tick make one announcement. */
    if (options->announce_counts && !timer_running(&room->recount) &&
        !channel_is_presence(table_key(&room->entry)))
        timer_start(&room->recount, 0, on_recount);
}

void rooms_settle(struct memory_broker *broker)
{
    table_for_each(entry, &broker->rooms) {
        struct room *room = container_of(entry, struct room, entry);
        members_settle(room);
        if (timer_running(&room->recount))
            announce_count(room);
        if (timer_running(&room->vacancy))
            room_report(room, BROKER_VACATED, SLICE_NONE);
        timer_stop(&room->recount);
        timer_stop(&room->vacancy);
        room_free_if_unused(room);
    }
}
