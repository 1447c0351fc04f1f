#include "channels/broker/redis/seats.h"

#include "channels/broker/redis/app.h"

#define NOT_SENT UINT64_MAX

/* It may outlive its channel's subscription, so it has its own copy of the name. */
struct room {
    struct table_entry entry;
    struct table users;
    struct list waiting_seats;
    struct list waiting_link;
    char name[];
};

struct user {
    struct table_entry entry;
    struct room *room;
    size_t seats;
    bool was_sent;
    struct slice info;
    char text[]; /* the id, then the info */
};

struct redis_seat {
    struct list waiting_link;
    struct user *user;
    void *owner;
    uint64_t batch;
};

static struct room *room_for(struct redis_seats *seats, struct slice name)
{
    struct table_entry *entry = table_find(&seats->rooms, name);
    if (entry)
        return container_of(entry, struct room, entry);
    struct room *room = xcalloc(1, sizeof *room + name.len);
    memcpy(room->name, name.data, name.len);
    list_init(&room->waiting_seats);
    table_add(&seats->rooms, &room->entry, (struct slice){room->name, name.len});
    return room;
}

static struct user *user_for(struct room *room, const struct broker_member *member)
{
    struct slice id = member->user_id;
    struct table_entry *entry = table_find(&room->users, id);
    if (entry)
        return container_of(entry, struct user, entry);
    struct slice info = member->user_info.len ? member->user_info : SLICE("null");
    struct user *user = xcalloc(1, sizeof *user + id.len + info.len);
    memcpy(user->text, id.data, id.len);
    memcpy(user->text + id.len, info.data, info.len);
    user->room = room;
    user->info = (struct slice){user->text + id.len, info.len};
    table_add(&room->users, &user->entry, (struct slice){user->text, id.len});
    return user;
}

static uint64_t send_user(struct redis_app *app, struct user *user, const char *verb)
{
    user->was_sent = true;
    redis_changes_schedule(app, true);
    return redis_changes_add(app, verb, table_key(&user->room->entry), table_key(&user->entry),
                             user->info);
}

struct broker_seat *redis_join(struct broker *broker, struct broker_subscription *subscription,
                               const struct broker_member *member, void *seat_owner)
{
    struct redis_app *app = redis_app_of(broker);
    struct room *room =
        room_for(&app->seats, table_key(&redis_subscription_of(subscription)->entry));
    struct redis_seat *seat = xcalloc(1, sizeof *seat);
    seat->user = user_for(room, member);
    seat->user->seats++;
    seat->owner = seat_owner;
    /* A user's later seats change nothing, but their round trip puts `joined` in its place. */
    seat->batch = app->heartbeat.enrolled ? send_user(app, seat->user, "join") : NOT_SENT;
    list_append(&room->waiting_seats, &seat->waiting_link);
    if (!list_linked(&room->waiting_link))
        list_append(&app->seats.waiting_rooms, &room->waiting_link);
    return (struct broker_seat *)seat;
}

void redis_leave(struct broker *broker, struct broker_seat *handle)
{
    struct redis_app *app = redis_app_of(broker);
    struct redis_seat *seat = (struct redis_seat *)handle;
    struct user *user = seat->user;
    struct room *room = user->room;
    list_remove(&seat->waiting_link);
    free(seat);
    if (--user->seats)
        return;

    user->info = SLICE("");
    if (user->was_sent)
        send_user(app, user, "leave");
    table_remove(&room->users, &user->entry);
    free(user);
    if (!table_count(&room->users)) {
        list_remove(&room->waiting_link);
        table_remove(&app->seats.rooms, &room->entry);
        free(room);
    }
}

void redis_seats_restore(struct redis_app *app)
{
    table_for_each(room_entry, &app->seats.rooms) {
        struct room *room = container_of(room_entry, struct room, entry);
        table_for_each(entry, &room->users) {
            struct user *user = container_of(entry, struct user, entry);
            send_user(app, user, user->was_sent ? "join again" : "join");
        }
        list_for_each(link, &room->waiting_seats)
            container_of(link, struct redis_seat, waiting_link)->batch = app->changes.last_batch;
    }
}

void redis_seats_report_joined(struct redis_app *app)
{
    /* A callback may free any room, so take one step at a time from a private list. */
    struct list rooms = LIST_INITIALIZER(rooms);
    list_splice(&rooms, &app->seats.waiting_rooms);
    while (!list_empty(&rooms)) {
        struct room *room = container_of(rooms.next, struct room, waiting_link);
        if (list_empty(&room->waiting_seats)) {
            list_pop(&rooms);
            continue;
        }
        struct redis_seat *seat =
            container_of(room->waiting_seats.next, struct redis_seat, waiting_link);
        struct redis_subscription *subscription =
            redis_subscription_find(app, table_key(&room->entry));
        if (seat->batch <= app->changes.last_applied && subscription && subscription->ready &&
            !subscription->members_are_stale) {
            list_remove(&seat->waiting_link);
            subscription->listener->joined(seat->owner);
        } else {
            list_append(&app->seats.waiting_rooms, list_pop(&rooms));
        }
    }
}
