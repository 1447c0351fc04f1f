#include "server/pusher/handshake.h"

#include "base/address.h"
#include "base/rawjson.h"
#include "base/utf8.h"
#include "server/client/credentials.h"
#include "server/http/client_address.h"
#include "server/pusher/commands.h"

enum {
    OLDEST_PROTOCOL = 5,
    NEWEST_PROTOCOL = 7,
    MAX_CHOICE_BYTES = 64 * 1024,
};

const char *handshake_problem(const struct request *request, int *close_code)
{
    struct slice protocol = request_arg(request, "protocol");
    struct slice last = request_arg(request, "last");
    uint64_t number = NEWEST_PROTOCOL;
    *close_code = CLOSE_BAD_VERSION;
    if (protocol.data && !slice_to_u64(protocol, &number))
        return "\"protocol\" is not a whole number";
    *close_code = CLOSE_UNSUPPORTED_PROTOCOL;
    if (number < OLDEST_PROTOCOL || number > NEWEST_PROTOCOL)
        return "only Pusher protocols 5 to 7 are supported";
    *close_code = CLOSE_BAD_PATH;
    if (last.data && !slice_to_u64(last, &number))
        return "\"last\" is not a whole number";
    size_t channel_count = 0, choice_bytes = 0;
    for (size_t i = 0; i < request->arg_count; i++) {
        struct slice name = request->args[i].name;
        if (slice_is(name, "keys") || slice_is(name, "interval") || slice_is(name, "since") ||
            slice_is(name, "last"))
            choice_bytes += name.len + request->args[i].value.len;
        if (!slice_is(name, "channel"))
            continue;
        channel_count++;
        if (!utf8_valid(request->args[i].value))
            return "the channel name is not valid UTF-8";
    }
    /* Each channel's subscribe waits with a copy of them. */
    if (channel_count * choice_bytes > MAX_CHOICE_BYTES)
        return "the URL has too many keys for so many channels: subscribe by message";
    return NULL;
}

static void greet(struct connection *connection)
{
    const struct transport *transport = connection->transport;
    char socket_id[SOCKET_ID_BYTES];
    struct buffer data = {0};
    buffer_add(&data, SLICE("{\"socket_id\":\""));
    buffer_add(&data, socket_id_format(connection->subscriber.socket_id, socket_id));
    buffer_add(&data, SLICE("\",\"activity_timeout\":"));
    buffer_add_u64(&data, (server_settings->activity_timeout_ms + 999) / 1000);
    if (transport->token) {
        buffer_add(&data, SLICE(",\"connection_token\":"));
        rawjson_quote(&data, transport->token(connection));
    }
    buffer_add_char(&data, '}');
    connection_send(connection, "pusher:connection_established", buffer_slice(&data), SLICE_NONE);
    buffer_free(&data);
    credentials_watch(connection);
    if (!transport->opened)
        connection_set_open(connection);
}

static void greet_command(struct connection *connection, struct slice text)
{
    (void)text;
    greet(connection);
    command_queue_then(connection, NULL);
}

static void opened_command(struct connection *connection, struct slice text)
{
    (void)text;
    command_queue_then(connection, NULL);
    connection_set_open(connection);
    connection->transport->opened(connection);
}

static void add_arg(struct buffer *message, const struct request *request, const char *name)
{
    struct slice value = request_arg(request, name);
    if (value.data)
        rawjson_add_string(message, name, value);
}

static void add_keys(struct buffer *message, const struct request *request)
{
    if (!request_arg(request, "keys").data)
        return;
    rawjson_add_name(message, "keys");
    buffer_add_char(message, '[');
    for (size_t i = 0; i < request->arg_count; i++) {
        if (slice_is(request->args[i].name, "keys")) {
            rawjson_separate(message);
            rawjson_quote(message, request->args[i].value);
        }
    }
    buffer_add_char(message, ']');
}

/* Each channel in the URL becomes the message that a client would have sent for it. */
static void add_subscribes(struct connection *connection, const struct request *request,
                           const struct cursor *cursor)
{
    struct buffer message = {0};
    buffer_add(&message, SLICE("{\"data\":{"));
    add_arg(&message, request, "interval");
    add_keys(&message, request);
    if (!cursor) {
        add_arg(&message, request, "since");
        add_arg(&message, request, "last");
    }
    size_t shared_len = message.len;
    for (size_t i = 0; i < request->arg_count; i++) {
        struct slice channel = request->args[i].value;
        if (!slice_is(request->args[i].name, "channel"))
            continue;
        message.len = shared_len;
        rawjson_add_string(&message, "channel", channel);
        uint64_t since = cursor ? cursor_position(cursor->positions, channel_key(channel)) : 0;
        if (since)
            rawjson_add_number(&message, "since", since);
        buffer_add(&message, SLICE("}}"));
        command_queue_add(connection, cursor ? resumed_subscribe_command : subscribe_command,
                          buffer_slice(&message));
    }
    buffer_free(&message);
}

/* It goes online at once, since that is how a withdrawal finds it. A user who has been greeted
 * should count as online, but not at the price of waiting for a Redis that is down. */
static void admit(struct connection *connection)
{
    const struct broker *broker = connection->app->broker;
    bool is_up = broker->ops->is_up(broker);
    if (!is_up)
        greet(connection);
    command_go_online(connection, is_up ? greet_command : NULL);
}

static void on_verdict(void *context, const struct verdict *verdict)
{
    struct connection *connection = context;
    command_queue_decided(connection);
    if (verdict->outcome == ACCESS_ALLOWED)
        admit(connection);
    else if (verdict->termination && verdict->outcome == ACCESS_FORBIDDEN)
        credentials_terminate(connection, verdict->termination, verdict->reason);
    else
        connection_refuse(connection, verdict->outcome, verdict->reason);
}

struct handshake {
    const struct request *request;
    char address[ADDRESS_BYTES];
};

static struct slice handshake_header(void *context, const char *name)
{
    const struct handshake *handshake = context;
    return request_header(handshake->request, name);
}

static struct slice handshake_address(void *context)
{
    struct handshake *handshake = context;
    struct in6_addr ip;
    if (client_ip(handshake->request, &server_settings->trusted_proxies, &ip))
        ip_format(&ip, handshake->address);
    return slice_of(handshake->address);
}

uint64_t handshake_address_key(const struct request *request)
{
    struct in6_addr ip;
    client_ip(request, &server_settings->trusted_proxies, &ip);
    return address_key(&ip);
}

void handshake_start(struct connection *connection, const struct request *request,
                     const struct cursor *cursor)
{
    command_queue_add(connection, NULL, SLICE_NONE);
    command_queue_hold(connection);
    add_subscribes(connection, request, cursor);
    if (command_queue_is_overfull(connection)) {
        connection_refuse(connection, ACCESS_UNAVAILABLE,
                          "too many subscribes are waiting; try again");
        return;
    }
    if (connection->transport->opened)
        command_queue_add(connection, opened_command, SLICE_NONE);

    char socket_id[SOCKET_ID_BYTES];
    struct access_client client = connection_as_client(connection, socket_id);
    struct access_handshake handshake = {.token = request_arg(request, "token"),
                                         .header = handshake_header,
                                         .address = handshake_address,
                                         .request = &(struct handshake){.request = request}};
    command_queue_await(connection, access_connect(connection->app->access, &client, &handshake,
                                                   on_verdict, connection));
}
