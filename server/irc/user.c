#include "server/irc/user.h"

#include "base/rawjson.h"

static struct table by_session, by_nick;

struct irc_user *irc_user_by_nick(struct slice nick)
{
    struct irc_name folded;
    struct table_entry *entry = table_find(&by_nick, irc_fold(nick, &folded));
    return entry ? container_of(entry, struct irc_user, by_nick) : NULL;
}

static struct irc_user *user_of(struct table_entry *entry)
{
    return entry ? container_of(entry, struct irc_user, by_session) : NULL;
}

struct irc_user *irc_user_by_session(struct slice session)
{
    return user_of(table_find(&by_session, session));
}

struct irc_user *irc_users_next(const struct irc_user *previous)
{
    return user_of(previous ? table_next(&previous->by_session) : by_session.first);
}

size_t irc_users_count(void)
{
    return table_count(&by_session);
}

static struct irc_membership *membership_of(struct list *link)
{
    return container_of(link, struct irc_membership, in_user);
}

bool irc_user_is_in(const struct irc_user *user, const struct irc_room *room)
{
    list_for_each(link, &user->memberships)
        if (membership_of(link)->room == room)
            return true;
    return false;
}

static void tell_peers(const struct irc_user *user, struct batch *line)
{
    struct irc_announcement announcement = irc_announcement_begin(line, user->profile.session);
    list_for_each(link, &user->memberships)
        irc_announce(&announcement, membership_of(link)->room);
    irc_announcement_end(&announcement);
}

static void end_membership(struct irc_membership *membership)
{
    list_remove(&membership->in_room);
    list_remove(&membership->in_user);
    irc_room_tidy(membership->room);
    free(membership);
}

static void drop_nick(struct irc_user *user)
{
    if (user->folded_nick[0])
        table_remove(&by_nick, &user->by_nick);
    user->folded_nick[0] = '\0';
}

/* Two can hold one nick only if Redis lost its data. Every worker picks the same loser. */
static struct irc_user *take_nick(struct irc_user *user)
{
    struct irc_user *holder = irc_user_by_nick(slice_of(user->profile.nick));
    if (holder && holder->profile.named_at_us <= user->profile.named_at_us)
        return user;
    if (holder)
        drop_nick(holder);
    struct irc_name folded;
    IRC_STORE(user->folded_nick, irc_fold(slice_of(user->profile.nick), &folded));
    table_add(&by_nick, &user->by_nick, slice_of(user->folded_nick));
    return holder;
}

/* A room's name needs no escapes, so it is all that is between the quotes. */
static bool next_room(struct slice *rooms, struct slice *name, struct irc_name *storage)
{
    struct slice item;
    if (!rawjson_next_item(rooms, &item) || !rawjson_is_string(item))
        return false;
    *name = irc_room_name((struct slice){item.data + 1, item.len - 2}, storage);
    return name->len > 0;
}

static bool lists_room(struct slice rooms, const struct irc_room *room)
{
    struct irc_name storage;
    for (struct slice name; next_room(&rooms, &name, &storage);)
        if (slice_is(name, room->state.name))
            return true;
    return false;
}

static void update_rooms(struct irc_user *user, struct slice rooms, struct slice reason)
{
    const struct irc_profile *profile = &user->profile;
    list_for_each(link, &user->memberships) {
        struct irc_room *room = membership_of(link)->room;
        if (lists_room(rooms, room))
            continue;
        irc_room_tell(room,
                      irc_line_new(":" IRC_MASK " PART %s%s%.*s", IRC_MASK_ARGS(profile),
                                   room->state.name, reason.len ? " :" : "", SLICE_ARGS(reason)),
                      profile->session);
        end_membership(membership_of(link));
    }

    struct irc_name storage;
    for (struct slice name; next_room(&rooms, &name, &storage);) {
        struct irc_room *room = irc_room_get(name);
        if (irc_user_is_in(user, room))
            continue;
        struct irc_membership *membership = xmalloc(sizeof *membership);
        *membership = (struct irc_membership){.room = room, .user = user};
        list_append(&room->members, &membership->in_room);
        list_append(&user->memberships, &membership->in_user);
        irc_room_tell(
            room, irc_line_new(":" IRC_MASK " JOIN %s", IRC_MASK_ARGS(profile), room->state.name),
            profile->session);
    }
}

struct irc_user *irc_user_update(const struct irc_profile *profile, struct slice rooms,
                                 struct slice reason)
{
    struct irc_user *user = irc_user_by_session(slice_of(profile->session));
    if (!user) {
        user = xmalloc(sizeof *user);
        *user = (struct irc_user){.profile = *profile};
        list_init(&user->memberships);
        table_add(&by_session, &user->by_session, slice_of(user->profile.session));
    }
    if (strcmp(profile->nick, user->profile.nick) != 0)
        tell_peers(user, irc_line_new(":" IRC_MASK " NICK %s", IRC_MASK_ARGS(&user->profile),
                                      profile->nick));
    drop_nick(user);
    user->profile = *profile;
    user->is_current = true;
    update_rooms(user, rooms, reason);
    return take_nick(user);
}

void irc_user_remove(struct irc_user *user, struct slice reason)
{
    tell_peers(user, irc_line_new(":" IRC_MASK " QUIT :%.*s", IRC_MASK_ARGS(&user->profile),
                                  SLICE_ARGS(reason)));
    list_for_each(link, &user->memberships)
        end_membership(membership_of(link));
    drop_nick(user);
    table_remove(&by_session, &user->by_session);
    free(user);
}
