/* server/pusher/refresh.c: crier:refresh, a new token on an open connection. */
#include "base/rawjson.h"
#include "server/client/credentials.h"
#include "server/pusher/commands.h"

static const unsigned reviewed_grants = 1U << GRANT_TOKEN | 1U << GRANT_HOOK;

static void refuse(struct connection *connection, const char *reason)
{
    char *text = xasprintf("cannot refresh the token: %s", reason);
    command_refuse(connection, 0, SLICE_NONE, text);
    free(text);
}

static void confirm_command(struct connection *connection, struct slice text)
{
    (void)text;
    credentials_send_expiry(connection, "crier:refreshed");
    command_queue_then(connection, NULL);
}

static void take_effect(struct connection *connection, const struct verdict *verdict)
{
    for (size_t i = 0; i < verdict->channels->count; i++) {
        struct slice channel = slice_of(verdict->channels->items[i]);
        /* The backend may have ended it, or made it its own, while a hook was asked. */
        if (reviewed_grants &
            1U << hub_grant(connection->app->hub, &connection->subscriber, channel))
            credentials_regrant(connection, channel, verdict->grants[i]);
    }
    /* So may a reload have changed the rules. */
    credentials_review(connection);
    credentials_watch(connection);
    command_go_online(connection, confirm_command);
}

static void on_verdict(void *context, const struct verdict *verdict)
{
    struct connection *connection = context;
    command_queue_decided(connection);
    if (verdict->termination)
        credentials_terminate(connection, verdict->termination, verdict->reason);
    else if (verdict->outcome != ACCESS_ALLOWED)
        refuse(connection, verdict->reason);
    else
        take_effect(connection, verdict);
}

void refresh_command(struct connection *connection, struct slice text)
{
    struct buffer storage[2] = {0};
    struct slice token =
        rawjson_string(rawjson_member(command_data(text, &storage[0]), "token"), &storage[1]);
    struct string_list channels = {0};
    if (!token.len) {
        refuse(connection, "the message's data has no string \"token\"");
    } else {
        hub_list_granted(&connection->subscriber, reviewed_grants, &channels);
        command_queue_charge(connection, channels.count);
        char socket_id[SOCKET_ID_BYTES];
        struct access_client client = connection_as_client(connection, socket_id);
        command_queue_await(connection, access_refresh(connection->app->access, &client, token,
                                                       &channels, on_verdict, connection));
    }
    string_list_free(&channels);
    buffer_free(&storage[0]);
    buffer_free(&storage[1]);
}
