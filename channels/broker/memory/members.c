/* A room's members and the seats that keep them in it. */
#include "channels/broker/memory/state.h"
#include "channels/channel_name.h"

struct member {
    struct table_entry entry;
    struct room *room;
    size_t seats;           /* 0 while the departure is held back */
    struct timer departure; /* runs for that time */
    char *info;
    size_t info_len;
    char user_id[];
};

/* Freed when it has both left and had its notice. */
struct seat {
    struct member *member; /* NULL once left */
    struct memory_subscription *subscription;
    void *owner;
    bool awaits_notice;
};

struct member_notice {
    struct memory_subscription *subscription;
    bool added;
    struct broker_member member;
    char text[];
};

struct joined_notice {
    struct seat *seat;
};

static struct broker_member copy_member(const struct member *member, char **space)
{
    struct broker_member copy = {.user_id = notice_copy(space, table_key(&member->entry))};
    copy.user_info = notice_copy(space, (struct slice){member->info, member->info_len});
    return copy;
}

static size_t text_size(const struct member *member)
{
    return table_key(&member->entry).len + member->info_len;
}

size_t members_size(const struct room *room)
{
    if (!room)
        return 0;
    size_t size = room->user_count * sizeof(struct broker_member);
    table_for_each(entry, &room->members) {
        const struct member *member = container_of(entry, struct member, entry);
        size += member->seats ? text_size(member) : 0;
    }
    return size;
}

size_t members_copy(const struct room *room, struct broker_member *members)
{
    if (!room)
        return 0;
    char *space = (char *)(members + room->user_count);
    table_for_each(entry, &room->members) {
        const struct member *member = container_of(entry, struct member, entry);
        if (member->seats)
            *members++ = copy_member(member, &space);
    }
    return room->user_count;
}

static void deliver_member(void *data)
{
    struct member_notice *notice = data;
    struct memory_subscription *subscription = notice->subscription;
    if (subscription->room && notice->added)
        subscription->listener->member_added(subscription->owner, &notice->member);
    else if (subscription->room)
        subscription->listener->member_removed(subscription->owner, notice->member.user_id);
    subscription_release(subscription);
}

static void tell_subscriber(const struct member *member, bool added)
{
    struct room *room = member->room;
    if (!room->subscription)
        return;
    struct member_notice *notice =
        notice_push(&room->broker->notices, deliver_member, sizeof *notice + text_size(member));
    char *space = notice->text;
    notice->subscription = subscription_retain(room->subscription);
    notice->added = added;
    notice->member = copy_member(member, &space);
}

static void free_seat_if_unused(struct seat *seat)
{
    if (!seat->member && !seat->awaits_notice) {
        subscription_release(seat->subscription);
        free(seat);
    }
}

static void deliver_joined(void *data)
{
    struct seat *seat = ((struct joined_notice *)data)->seat;
    if (seat->member && seat->subscription->room)
        seat->subscription->listener->joined(seat->owner);
    seat->awaits_notice = false;
    free_seat_if_unused(seat);
}

static struct member *find_or_admit(struct room *room, struct slice user_id)
{
    struct table_entry *entry = table_find(&room->members, user_id);
    if (entry)
        return container_of(entry, struct member, entry);
    struct member *member = xmalloc(sizeof *member + user_id.len);
    *member = (struct member){.room = room};
    memcpy(member->user_id, user_id.data, user_id.len);
    table_add(&room->members, &member->entry, (struct slice){member->user_id, user_id.len});
    room_report(room, BROKER_MEMBER_ADDED, user_id);
    return member;
}

struct broker_seat *memory_join(struct broker *broker, struct broker_subscription *handle,
                                const struct broker_member *joiner, void *seat_owner)
{
    struct memory_subscription *subscription = memory_subscription_of(handle);
    struct member *member = find_or_admit(subscription->room, joiner->user_id);
    if (!member->seats++) {
        timer_stop(&member->departure);
        free(member->info);
        member->info = slice_dup(joiner->user_info);
        member->info_len = joiner->user_info.len;
        member->room->user_count++;
        tell_subscriber(member, true);
    }
    struct seat *seat = xmalloc(sizeof *seat);
    *seat = (struct seat){member, subscription_retain(subscription), seat_owner, true};
    struct joined_notice *notice =
        notice_push(&memory_broker_of(broker)->notices, deliver_joined, sizeof *notice);
    notice->seat = seat;
    return (struct broker_seat *)seat;
}

static void dismiss(struct member *member)
{
    room_report(member->room, BROKER_MEMBER_REMOVED, table_key(&member->entry));
    timer_stop(&member->departure);
    table_remove(&member->room->members, &member->entry);
    free(member->info);
    free(member);
}

static void on_departure(struct timer *timer)
{
    struct member *member = container_of(timer, struct member, departure);
    struct room *room = member->room;
    dismiss(member);
    room_free_if_unused(room);
}

void memory_leave(struct broker *broker, struct broker_seat *handle)
{
    const struct broker_options *options = &memory_broker_of(broker)->options;
    struct seat *seat = (struct seat *)handle;
    struct member *member = seat->member;
    seat->member = NULL;
    free_seat_if_unused(seat);
    if (--member->seats)
        return;
    member->room->user_count--;
    tell_subscriber(member, false);
    bool online = channel_is_online(table_key(&member->room->entry));
    uint64_t grace_ms = online ? options->offline_grace_ms : options->leave_grace_ms;
    timer_start(&member->departure, options->transition ? grace_ms : 0, on_departure);
}

void members_settle(struct room *room)
{
    table_for_each(entry, &room->members) {
        struct member *member = container_of(entry, struct member, entry);
        if (!member->seats)
            dismiss(member);
    }
}
