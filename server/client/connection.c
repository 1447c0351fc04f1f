#include "server/client/connection.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "base/incident.h"
#include "base/rawjson.h"
#include "channels/names/channel_name.h"
#include "server/client/command_queue.h"
#include "server/client/hosts.h"
#include "server/client/unasked.h"

static struct id_table by_socket_id;
static size_t unreleased_count;

static struct connection *connection_of(struct subscriber *subscriber)
{
    return container_of(subscriber, struct connection, subscriber);
}

static bool on_flush(struct subscriber *subscriber)
{
    struct connection *connection = connection_of(subscriber);
    return connection->transport->flush(connection);
}

static void on_handshake_deadline(struct timer *timer)
{
    connection_refuse(container_of(timer, struct connection, timer), 503,
                      "the connection could not be set up in time");
}

static void await_handshake(struct connection *connection)
{
    timer_start(&connection->timer,
                server_settings->handshake_timeout_ms + server_settings->hook_timeout_ms,
                on_handshake_deadline);
}

static void on_subscribed(struct subscriber *subscriber, struct slice channel, uint64_t position)
{
    struct connection *connection = connection_of(subscriber);
    if (connection->transport->subscribed)
        connection->transport->subscribed(connection, channel, position);
    /* Each channel in a URL may wait for a hook of its own. */
    if (!connection_is_open(connection))
        await_handshake(connection);
    connection_end_wait(connection, channel);
}

void connection_end_wait(struct connection *connection, struct slice channel)
{
    if (!unasked_settle(connection, channel))
        command_queue_on_subscribed(connection, channel);
}

static void retire(struct connection *connection, bool collect)
{
    if (connection_is_closed(connection))
        return;
    list_remove(&connection->link);
    id_table_remove(&by_socket_id, &connection->by_socket_id);
    metric_add(connection->transport->gauge, -1);
    timer_stop(&connection->timer);
    identity_unwatch(connection->identity);
    command_queue_free(connection);
    hub_leave_all(&connection->subscriber, collect);
    unasked_settle(connection, SLICE_NONE);
    host_leave(connection->host);
    connection->host = NULL;
    if (connection->close_listener)
        connection->close_listener->on_close(connection->close_listener);
}

static size_t on_room(struct subscriber *subscriber)
{
    struct connection *connection = connection_of(subscriber);
    return connection->transport->room ? connection->transport->room(connection) : SIZE_MAX;
}

static void on_evicted(struct subscriber *subscriber)
{
    struct connection *connection = connection_of(subscriber);
    static const char reason[] = "the client reads too slowly: its backlog passed the limit";
    incident_report(METRIC_SLOW_CLOSES, connection->app->id, SLICE_NONE, reason);
    /* Its backlog was dropped, so a later event would carry its resume past the hole. */
    retire(connection, false);
    connection_close(connection, CLOSE_OVERLOADED, reason);
}

static void on_counted(struct subscriber *subscriber, int change)
{
    host_count_subscriptions(connection_of(subscriber)->host, change);
}

void connection_refuse_subscription(struct connection *connection, struct slice channel, int status,
                                    const char *reason)
{
    incident_report(METRIC_REFUSED_SUBSCRIBES, connection->app->id, channel, reason);
    bool is_about_access = status == ACCESS_UNAUTHENTICATED || status == ACCESS_FORBIDDEN;
    struct buffer text = {0};
    buffer_printf(&text, "{\"type\":\"%s\",\"status\":%d,\"error\":",
                  is_about_access ? "AuthError" : "SubscriptionError", status);
    rawjson_quote(&text, slice_of(reason));
    buffer_add_char(&text, '}');
    connection_send(connection, "pusher:subscription_error", buffer_slice(&text), channel);
    buffer_free(&text);
}

static void on_refused(struct subscriber *subscriber, struct slice channel)
{
    struct connection *connection = connection_of(subscriber);
    /* Redis's own words are for the log, not for a client. */
    static const char reason[] = "Redis refuses the subscription for now; try again";
    if (!channel_is_internal(channel) && connection_speaks_pusher(connection)) {
        if (connection_is_open(connection) || !connection->command_queue)
            connection_refuse_subscription(connection, channel, ACCESS_UNAVAILABLE, reason);
        else
            command_queue_refuse(connection, reason);
    }
    connection_end_wait(connection, channel);
}

static const struct subscriber_ops subscriber_ops = {.flush = on_flush,
                                                     .subscribed = on_subscribed,
                                                     .evicted = on_evicted,
                                                     .room = on_room,
                                                     .counted = on_counted,
                                                     .refused = on_refused};

void connection_init(struct connection *connection, const struct transport *transport,
                     struct app *app, uint64_t address)
{
    *connection = (struct connection){
        .transport = transport, .app = app, .connected_ms = clock_wall_us() / 1000};
    /* Random, so that a signature made for one socket fits no other, on any node. */
    uint64_t socket_id = 0;
    while (!socket_id)
        crypto_random(&socket_id, sizeof socket_id);
    subscriber_init(&connection->subscriber, &subscriber_ops, socket_id);
    id_table_add(&by_socket_id, &connection->by_socket_id, socket_id);
    connection->host = host_enter(address, &connection->link);
    unreleased_count++;
    metric_add(transport->gauge, 1);
    metric_add(METRIC_CONNECTS, 1);
    await_handshake(connection);
}

uint64_t connection_address(const struct connection *connection)
{
    return connection->host ? connection->host->entry.id : 0;
}

static void on_heartbeat(struct timer *timer)
{
    struct connection *connection = container_of(timer, struct connection, timer);
    timer_start(timer, server_settings->heartbeat_ms, on_heartbeat);
    if (connection->transport->heartbeat)
        connection->transport->heartbeat(connection);
}

bool connection_is_open(const struct connection *connection)
{
    return connection->timer.fire == on_heartbeat;
}

void connection_set_open(struct connection *connection)
{
    /* A crowd that connects together must not be pinged together for ever after. */
    uint64_t half_ms = server_settings->heartbeat_ms / 2;
    timer_start(&connection->timer, half_ms + connection->subscriber.socket_id % (half_ms + 1),
                on_heartbeat);
}

void connection_close(struct connection *connection, int code, const char *reason)
{
    retire(connection, true);
    if (!connection_is_open(connection) && connection->transport->refuse)
        connection->transport->refuse(connection, code < CLOSE_OVERLOADED ? 403 : 503, reason);
    else
        connection->transport->close(connection, code, reason);
}

void connection_refuse(struct connection *connection, int status, const char *reason)
{
    incident_report(METRIC_REFUSED_CONNECTIONS, connection->app->id, SLICE_NONE, reason);
    if (connection->transport->refuse && !connection_is_open(connection))
        connection->transport->refuse(connection, status, reason);
    else
        connection_close(connection, status == 503 ? CLOSE_OVERLOADED : CLOSE_UNAUTHORIZED, reason);
}

void connection_release(struct connection *connection)
{
    retire(connection, false);
    unreleased_count--;
    subscriber_release(&connection->subscriber);
    identity_free(connection->identity);
}

void connection_send(struct connection *connection, const char *name, struct slice data,
                     struct slice channel)
{
    struct buffer message = {0};
    message_add(&message, name, data, channel, 0);
    subscriber_send(&connection->subscriber, buffer_slice(&message));
    buffer_free(&message);
}

void error_message_add(struct buffer *out, int code, const char *reason)
{
    buffer_add(out, SLICE("{\"event\":\"pusher:error\",\"data\":{\"code\":"));
    if (code)
        buffer_add_u64(out, (uint64_t)code);
    else
        buffer_add(out, SLICE("null"));
    buffer_add(out, SLICE(",\"message\":"));
    rawjson_quote(out, slice_of(reason));
    buffer_add(out, SLICE("}}"));
}

void connection_send_error(struct connection *connection, int code, const char *reason)
{
    struct buffer message = {0};
    error_message_add(&message, code, reason);
    subscriber_send(&connection->subscriber, buffer_slice(&message));
    buffer_free(&message);
}

struct access_client connection_as_client(struct connection *connection,
                                          char socket_id[SOCKET_ID_BYTES])
{
    return (struct access_client){socket_id_format(connection->subscriber.socket_id, socket_id),
                                  &connection->identity, connection_address(connection)};
}

size_t connections_count(void)
{
    return hosts_total(HOLDING_CONNECTIONS);
}

size_t connections_unreleased(void)
{
    return unreleased_count;
}

struct connection *connections_next(const struct connection *previous)
{
    struct list *link = previous ? hosts_next_connection(previous->host, &previous->link)
                                 : hosts_next_connection(NULL, NULL);
    return link ? container_of(link, struct connection, link) : NULL;
}

struct connection *connections_find(uint64_t socket_id)
{
    struct id_entry *entry = id_table_find(&by_socket_id, socket_id);
    return entry ? container_of(entry, struct connection, by_socket_id) : NULL;
}
