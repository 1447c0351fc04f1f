/* server/irc/user.h: this worker's copy of every IRC user and guest in the cluster. A change is
 * announced to the clients here who share a room with the user. A pointer to a user is borrowed
 * until the loop runs again. */
#ifndef CRIER_SERVER_IRC_USER_H
#define CRIER_SERVER_IRC_USER_H

#include "server/irc/room.h"

struct irc_user {
    struct table_entry by_session, by_nick;
    struct irc_profile profile;
    struct list memberships;
    char folded_nick[IRC_NICK_BYTES + 1]; /* empty if another user has the better right to it */
    bool is_current;
};

/* A user's place in a room, which the user owns. */
struct irc_membership {
    struct list in_room, in_user;
    struct irc_room *room;
    struct irc_user *user;
};

/* NULL if there is none. A nick may be in any spelling. */
struct irc_user *irc_user_by_nick(struct slice nick);
struct irc_user *irc_user_by_session(struct slice session);

/* The first user if `previous` is NULL; NULL after the last. */
struct irc_user *irc_users_next(const struct irc_user *previous);
size_t irc_users_count(void);

bool irc_user_is_in(const struct irc_user *user, const struct irc_room *room);

/* Adds the user or brings it up to date. `rooms` is a JSON array of names, and `reason` is given
 * for those that the user has left. Returns whoever lost a nick that two turned out to hold. */
__attribute__((nonnull)) struct irc_user *irc_user_update(const struct irc_profile *profile,
                                                          struct slice rooms, struct slice reason);

/* Announces a QUIT and frees the user. */
void irc_user_remove(struct irc_user *user, struct slice reason);

#endif
