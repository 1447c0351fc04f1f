#include "server/pusher/client_event.h"

#include "base/loop.h"
#include "base/rawjson.h"
#include "channels/names/channel_name.h"
#include "server/pusher/commands.h"
#include "server/pusher/webhooks.h"

enum {
    ERROR_CLIENT_EVENT_RATE = 4301
};

struct publishing {
    uint64_t socket_id;
    broker_done_fn *done;
    void *context;
    bool is_internal;
    struct app *app;           /* outlives its broker's calls */
    struct access_event event; /* in `text`; zeroed if there was no webhook to tell */
    char text[];
};

static struct slice copy_to(char **end, struct slice source)
{
    struct slice copy = {*end, source.len};
    if (source.data)
        memcpy(*end, source.data, source.len);
    *end += source.len;
    return copy;
}

static struct publishing *publishing_new(const struct connection *sender,
                                         const struct access_event *event,
                                         struct client_event_options options)
{
    bool is_reported = sender->app->webhooks;
    size_t len = event->channel.len + event->event.len + event->data.len + event->user_id.len;
    struct publishing *publishing = xmalloc(sizeof *publishing + (is_reported ? len : 0));
    *publishing = (struct publishing){.socket_id = sender->subscriber.socket_id,
                                      .done = options.done,
                                      .context = options.context,
                                      .is_internal = channel_is_internal(event->channel),
                                      .app = sender->app};
    if (is_reported) {
        char *end = publishing->text;
        publishing->event.channel = copy_to(&end, event->channel);
        publishing->event.event = copy_to(&end, event->event);
        publishing->event.data = copy_to(&end, event->data);
        publishing->event.user_id = copy_to(&end, event->user_id);
    }
    return publishing;
}

static void on_published(void *context, const char *error, bool heard)
{
    (void)heard;
    struct publishing *publishing = context;
    char storage[SOCKET_ID_BYTES];
    if (!error && !publishing->is_internal)
        app_count_published(publishing->app, METRIC_PUBLISHED_CLIENT, 1);
    if (!error && publishing->event.channel.data)
        webhooks_client_event(publishing->app->webhooks, &publishing->event,
                              socket_id_format(publishing->socket_id, storage));
    if (publishing->done)
        publishing->done(publishing->context, error);
    struct connection *sender =
        error && !publishing->done ? connections_find(publishing->socket_id) : NULL;
    if (sender)
        connection_send_error(sender, 0, "a client event may not have been sent: Redis failed");
    free(publishing);
}

void client_event_publish(struct connection *sender, const struct access_event *event,
                          struct client_event_options options)
{
    char storage[SOCKET_ID_BYTES];
    struct slice socket_id = socket_id_format(sender->subscriber.socket_id, storage);
    struct buffer payload = {0};
    buffer_add(&payload, SLICE("{\"event\":"));
    rawjson_quote(&payload, event->event);
    buffer_add(&payload, SLICE(",\"data\":"));
    buffer_add(&payload, event->data);
    if (!options.echoes) {
        buffer_add(&payload, SLICE(",\"socket_id\":"));
        rawjson_quote(&payload, socket_id);
    }
    if (event->user_id.data) {
        buffer_add(&payload, SLICE(",\"user_id\":"));
        rawjson_quote(&payload, event->user_id);
    }
    buffer_add_char(&payload, '}');

    struct broker *broker = sender->app->broker;
    const struct history_rule *rule = broker->ops->history_rule(broker, event->channel);
    struct broker_publication publication = {
        .channel = event->channel,
        .payload = buffer_slice(&payload),
        .origin = BROKER_FROM_CLIENT,
        .transient = channel_is_cache(event->channel) ||
                     !history_rule_stores_client_event(rule, event->event),
    };
    broker->ops->publish(broker, &publication, 1, options.idempotency_key, on_published,
                         publishing_new(sender, event, options));
    buffer_free(&payload);
}

/* Its slices are borrowed from the message, the subscription or `storage`. */
struct client_event {
    struct access_event is;
    bool is_subscribed;
    struct buffer storage[2];
};

static void client_event_parse(struct client_event *event, const struct connection *sender)
{
    *event = (struct client_event){0};
    struct slice name, channel, data;
    rawjson_pick(
        command_queue_text(sender),
        (struct rawjson_field[]){{"event", &name}, {"channel", &channel}, {"data", &data}, {0}});
    event->is.event = rawjson_string(name, &event->storage[0]);
    event->is.channel = rawjson_string(channel, &event->storage[1]);
    event->is.data = data.len ? data : SLICE("{}");
    event->is_subscribed = hub_is_subscribed(sender->app->hub, &sender->subscriber,
                                             event->is.channel, &event->is.user_id);
}

static void client_event_free(struct client_event *event)
{
    for (size_t i = 0; i < ARRAY_LEN(event->storage); i++)
        buffer_free(&event->storage[i]);
}

static const char *problem_with(const struct client_event *event, const struct app *app)
{
    struct slice channel = event->is.channel;
    if (!app->settings->client_events)
        return "client events are off; the client-events setting turns them on";
    if (!channel_is_private(channel) && !channel_is_presence(channel))
        return "client events need a private or presence channel";
    if (channel_is_encrypted(channel))
        return "an encrypted channel takes no client events";
    if (!event->is_subscribed)
        return "the connection is not subscribed to that channel";
    if (event_check_name(event->is.event))
        return gap_cause(event_check_name(event->is.event));
    if (event->is.data.len > server_settings->max_event_bytes)
        return gap_cause(GAP_TOO_LARGE);
    if (!app->broker->ops->is_up(app->broker))
        return "the client event was not sent: Redis cannot be reached";
    return NULL;
}

static void accept_event(struct connection *sender, const struct access_event *event)
{
    client_event_publish(sender, event, (struct client_event_options){0});
    command_queue_then(sender, NULL);
}

static void on_verdict(void *context, const struct verdict *verdict)
{
    struct connection *sender = context;
    command_queue_decided(sender);
    struct client_event event;
    client_event_parse(&event, sender);
    /* The subscription may have been withdrawn, or the settings changed, while the hook was asked.
     */
    const char *problem =
        verdict->outcome == ACCESS_ALLOWED ? problem_with(&event, sender->app) : verdict->reason;
    if (problem) {
        command_refuse(sender, 0, event.is.channel, problem);
    } else {
        event.is.data = verdict->data;
        accept_event(sender, &event.is);
    }
    client_event_free(&event);
}

void client_event_command(struct connection *connection, struct slice text)
{
    (void)text;
    struct client_event event;
    client_event_parse(&event, connection);
    const char *problem = problem_with(&event, connection->app);
    uint64_t rate = server_settings->client_event_rate;
    if (problem) {
        command_refuse(connection, 0, event.is.channel, problem);
    } else if (!rate_allow(&connection->client_events, loop_now_ms() * 1000, rate, rate)) {
        command_refuse(connection, ERROR_CLIENT_EVENT_RATE, event.is.channel,
                       "the client event was not sent: client-event-rate is exceeded");
    } else if (!access_checks_client_events(connection->app->access)) {
        accept_event(connection, &event.is);
    } else {
        char socket_id[SOCKET_ID_BYTES];
        struct access_client client = connection_as_client(connection, socket_id);
        command_queue_await(connection, access_client_event(connection->app->access, &client,
                                                            &event.is, on_verdict, connection));
    }
    client_event_free(&event);
}
