/* server/irc/registration.c: who a client is: CAP, PASS, NICK, USER, AWAY and QUIT. */
#include <ctype.h>
#include <stdio.h>

#include "base/incident.h"
#include "server/irc/commands.h"

/* In the order of their bits in enum irc_capability. */
static const char *const capability_names[] = {"echo-message", "multi-prefix", "server-time",
                                               "userhost-in-names"};

static bool refuse_nick(struct irc_client *client, struct slice nick)
{
    enum irc_numeric refusal = irc_roster_nick_refusal(client, nick);
    if (refusal)
        irc_explain(client, refusal, nick,
                    refusal == ERR_NICKNAMEINUSE ? "Nickname is already in use"
                                                 : "Redis cannot be reached; try again");
    return refusal != 0;
}

void irc_identify_address(struct irc_client *client)
{
    uint64_t address = connection_address(client->connection);
    irc_digest(slice_of(irc_epoch()->value), (struct slice){(const char *)&address, sizeof address},
               client->profile.address);
}

/* IRC has no secret to come back with, so a client is the same one as before if it gives the same
 * names from the same address. It thereby keeps its ranks and invitations, and its bans. */
static void choose_session(struct irc_profile *profile)
{
    char *names = xasprintf("%s " IRC_MASK " %s", profile->address, IRC_MASK_ARGS(profile),
                            profile->realname);
    irc_digest(slice_of(irc_epoch()->value), slice_of(names), profile->session);
    free(names);
    if (irc_user_by_session(slice_of(profile->session)))
        irc_random_digest(profile->session);
}

static void finish_registration(struct irc_client *client, const struct irc_request *request)
{
    (void)request;
    struct irc_profile wanted = client->profile;
    client->profile.nick[0] = '\0';
    if (refuse_nick(client, slice_of(wanted.nick)))
        return;
    irc_roster_rename(client, slice_of(wanted.nick));
    connection_set_open(client->connection);
    irc_identify_address(client);
    choose_session(&client->profile);
    irc_roster_register(client);
    irc_roster_publish(client, irc_welcome);
}

static void try_to_register(struct irc_client *client)
{
    const struct irc_profile *profile = &client->profile;
    if (client->user || client->is_negotiating || !profile->nick[0] || !profile->username[0])
        return;
    if (client->has_password || !server_settings->irc_password) {
        irc_roster_claim(client, slice_of(profile->nick), finish_registration);
        return;
    }
    incident_report(METRIC_REFUSED_CONNECTIONS, first_app->id, SLICE_NONE,
                    "an IRC client did not give irc-password");
    irc_reply(client, ERR_PASSWDMISMATCH, ":Password incorrect");
    irc_client_end(client, CLOSE_UNAUTHORIZED, SLICE("Password incorrect"));
}

static void answer_cap(struct irc_client *client, const char *verb, struct slice names)
{
    irc_send(client, ":%s CAP %s %s :%.*s", server_settings->irc_name, irc_addressee(client), verb,
             SLICE_ARGS(names));
}

static void list_capabilities(struct irc_client *client, const char *verb, unsigned which)
{
    struct buffer names = {0};
    for (size_t i = 0; i < ARRAY_LEN(capability_names); i++)
        if (which & 1U << i)
            buffer_printf(&names, "%s%s", names.len ? " " : "", capability_names[i]);
    answer_cap(client, verb, buffer_slice(&names));
    buffer_free(&names);
}

/* All or nothing. */
static bool request_capabilities(struct irc_client *client, struct slice names)
{
    unsigned wanted = client->capabilities;
    while ((names = slice_trim(names)).len) {
        struct slice name = slice_split(&names, ' ');
        bool is_removal = slice_take(&name, SLICE("-"));
        size_t i = 0;
        while (i < ARRAY_LEN(capability_names) && !slice_is(name, capability_names[i]))
            i++;
        if (i == ARRAY_LEN(capability_names))
            return false;
        wanted = is_removal ? wanted & ~(1U << i) : wanted | 1U << i;
    }
    client->capabilities = wanted;
    return true;
}

void irc_cap(struct irc_client *client, const struct irc_request *request)
{
    struct slice verb = request->is.params[0], names = request->is.params[1];
    if (slice_is_nocase(verb, "LS")) {
        client->is_negotiating = true;
        list_capabilities(client, "LS", ~0U);
    } else if (slice_is_nocase(verb, "LIST")) {
        list_capabilities(client, "LIST", client->capabilities);
    } else if (slice_is_nocase(verb, "REQ")) {
        client->is_negotiating = true;
        answer_cap(client, request_capabilities(client, names) ? "ACK" : "NAK", names);
    } else if (slice_is_nocase(verb, "END")) {
        client->is_negotiating = false;
        try_to_register(client);
    } else {
        irc_explain(client, ERR_INVALIDCAPCMD, verb, "Invalid CAP command");
    }
}

static bool refuse_repeat(struct irc_client *client)
{
    if (client->user)
        irc_reply(client, ERR_ALREADYREGISTERED, ":You may not reregister");
    return client->user != NULL;
}

void irc_pass(struct irc_client *client, const struct irc_request *request)
{
    if (!refuse_repeat(client))
        client->has_password = irc_password_fits(request->is.params[0]);
}

void irc_user(struct irc_client *client, const struct irc_request *request)
{
    if (refuse_repeat(client))
        return;
    if (!request->is.params[3].len) {
        irc_explain(client, ERR_NEEDMOREPARAMS, SLICE("USER"), "Not enough parameters");
        return;
    }
    IRC_STORE(client->profile.username, request->is.params[0]);
    for (char *c = client->profile.username; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("-.", *c))
            *c = '_';
    IRC_STORE(client->profile.realname, request->is.params[3]);
    try_to_register(client);
}

static void finish_nick_change(struct irc_client *client, const struct irc_request *request)
{
    struct slice nick = request->is.params[0];
    if (refuse_nick(client, nick))
        return;
    irc_send(client, ":" IRC_MASK " NICK %.*s", IRC_MASK_ARGS(&client->profile), SLICE_ARGS(nick));
    irc_roster_rename(client, nick);
    irc_change_member_refs(client);
    irc_roster_publish(client, NULL);
}

/* A room in which the client cannot speak, or NULL. There a new nick or parting words would be a
 * way to be heard. */
static const struct irc_room *muting_room(const struct irc_client *client)
{
    list_for_each(link, &client->user->memberships)
        if (irc_mute_reason(irc_membership_of(link)->room, &client->profile))
            return irc_membership_of(link)->room;
    return NULL;
}

static void change_nick(struct irc_client *client, struct slice nick)
{
    const struct irc_room *room = muting_room(client);
    if (room)
        irc_reply(client, ERR_BANNICKCHANGE,
                  "%.*s %s :You cannot change your nick while you cannot speak in %s",
                  SLICE_ARGS(nick), room->name, room->name);
    else
        irc_roster_claim(client, nick, finish_nick_change);
}

/* The holder may be this client's last connection, whose end is still being seen to. */
static bool may_come_free(struct irc_client *client, struct slice nick)
{
    enum {
        /* The first tick may come at once, and an end that has been read takes two tasks. */
        MIN_RETRIES = 3,
        MAX_RETRIES = 2000 / TIMER_TICK_MS
    };
    const struct irc_user *holder = irc_user_by_nick(nick);
    return holder && client->progress.index++ < (holder->is_leaving ? MAX_RETRIES : MIN_RETRIES);
}

void irc_nick(struct irc_client *client, const struct irc_request *request)
{
    struct slice nick = request->is.params[0];
    if (!nick.len) {
        irc_reply(client, ERR_NONICKNAMEGIVEN, ":No nickname given");
    } else if (!irc_nick_is_valid(nick)) {
        irc_explain(client, ERR_ERRONEUSNICKNAME, nick, IRC_NICK_RULE);
    } else if (client->user) {
        if (!slice_is(nick, client->profile.nick))
            change_nick(client, nick);
    } else if (may_come_free(client, nick)) {
        irc_client_retry(client, irc_nick);
    } else if (!refuse_nick(client, nick)) {
        IRC_STORE(client->profile.nick, nick);
        try_to_register(client);
    }
}

void irc_away(struct irc_client *client, const struct irc_request *request)
{
    irc_store_or_warn(client, "away message", client->profile.away, sizeof client->profile.away,
                      request->is.params[0]);
    if (client->profile.away[0])
        irc_reply(client, RPL_NOWAWAY, ":You have been marked as being away");
    else
        irc_reply(client, RPL_UNAWAY, ":You are no longer marked as being away");
    irc_roster_publish(client, NULL);
}

/* The prefix keeps a client's words from passing for the server's. */
void irc_quit(struct irc_client *client, const struct irc_request *request)
{
    struct slice words = client->user && muting_room(client) ? SLICE_NONE : request->is.params[0];
    if (client->user)
        list_for_each(link, &client->user->memberships)
            irc_give_up_room(irc_membership_of(link));
    char reason[2 * IRC_LINE_BYTES];
    snprintf(reason, sizeof reason, "Quit%s%.*s", words.len ? ": " : "", SLICE_ARGS(words));
    irc_client_end(client, CLOSE_RECONNECT, slice_of(reason));
}
