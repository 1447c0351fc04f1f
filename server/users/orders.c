#include "server/users/orders.h"

#include "auth/withdrawal.h"
#include "base/rawjson.h"
#include "channels/names/channel_name.h"
#include "server/client/admission.h"
#include "server/client/credentials.h"
#include "server/client/unasked.h"
#include "server/cluster/cluster.h"

enum {
    ANSWER_TIMEOUT_MS = 3000
};

/* Those of a client or the backend. The chat's own subscriptions have no grant. */
static const uint32_t all_grants = ~(1U << GRANT_NONE);

/* An order, as one worker carries it out. */
struct job {
    struct app *app;
    struct cluster_reply *reply;
    char *user_id;
    struct string_list channels;
    enum termination termination;
    uint64_t revoked_ms;
    uint64_t count;
    size_t references; /* it is answered when the last goes */
};

static void job_release(void *context)
{
    struct job *job = context;
    if (--job->references)
        return;
    struct buffer answer = {0};
    buffer_add_u64(&answer, job->count);
    cluster_reply(job->reply, buffer_slice(&answer));
    buffer_free(&answer);
    string_list_free(&job->channels);
    free(job->user_id);
    free(job);
}

static bool is_signed_in_as(const struct connection *connection, const char *user_id)
{
    return slice_is(identity_user_id(connection->identity), user_id);
}

static void subscribe(struct job *job, struct connection *connection)
{
    if (!connection_is_open(connection) || !connection_speaks_pusher(connection) ||
        !is_signed_in_as(connection, job->user_id))
        return;
    struct hub *hub = job->app->hub;
    struct broker_member member = {slice_of(job->user_id),
                                   identity_user_info(connection->identity)};
    for (size_t i = 0; i < job->channels.count; i++) {
        struct slice channel = slice_of(job->channels.items[i]);
        access_restore(connection->identity, channel);
        if (hub_grant(hub, &connection->subscriber, channel)) {
            hub_set_grant(hub, &connection->subscriber, channel, GRANT_BACKEND);
        } else if (!hub_is_subscribed(hub, &connection->subscriber, channel, NULL) &&
                   connection->subscriber.channel_count < server_settings->max_subscriptions &&
                   !admission_subscription_refusal(connection)) {
            job->count++;
            job->references++;
            unasked_subscribe(
                connection,
                &(struct hub_request){.channel = channel,
                                      .member = channel_is_presence(channel) ? &member : NULL,
                                      .grant = GRANT_BACKEND},
                job_release, job);
        }
    }
}

static void unsubscribe(struct job *job, struct connection *connection)
{
    struct string_list held = {0};
    hub_list_granted(&connection->subscriber, all_grants, &held);
    for (size_t i = 0; i < held.count; i++) {
        if (string_list_matches(&job->channels, slice_of(held.items[i]))) {
            credentials_unsubscribe(connection, slice_of(held.items[i]), "removed");
            job->count++;
        }
    }
    string_list_free(&held);
    if (!access_withdraw(job->app->access, &connection->identity, &job->channels))
        connection_close(connection, CLOSE_RECONNECT,
                         "too many channels were withdrawn from this connection");
}

static void terminate(struct job *job, struct connection *connection)
{
    credentials_terminate(connection, job->termination, "the app ended this user's connections");
    job->count++;
}

static void close_if_revoked(struct job *job, struct connection *connection)
{
    job->count += credentials_close_if_revoked(connection);
}

static const struct {
    const char *topic;
    void (*apply)(struct job *job, struct connection *connection);
} kinds[ORDER_KIND_COUNT] = {
    [ORDER_SUBSCRIBE] = {"subscribe", subscribe},
    [ORDER_UNSUBSCRIBE] = {"unsubscribe", unsubscribe},
    [ORDER_TERMINATE] = {"terminate", terminate},
    [ORDER_REVOKE] = {"revoke", close_if_revoked},
};

static void read_job(struct job *job, struct slice text)
{
    struct slice user_id, channels, reconnect, revoked_ms;
    rawjson_pick(text, (struct rawjson_field[]){{"user_id", &user_id},
                                                {"channels", &channels},
                                                {"reconnect", &reconnect},
                                                {"revoked_ms", &revoked_ms},
                                                {0}});
    struct buffer storage = {0};
    job->user_id = slice_dup(rawjson_string(user_id, &storage));
    for (struct slice item; rawjson_next_item(&channels, &item);)
        string_list_add(&job->channels, rawjson_string(item, &storage));
    buffer_free(&storage);
    job->termination = slice_is(reconnect, "true") ? TERMINATION_RECONNECT : TERMINATION_FINAL;
    slice_to_u64(revoked_ms, &job->revoked_ms);
}

static void carry_out(struct app *app, const struct cluster_question *question,
                      struct cluster_reply *reply)
{
    enum order_kind kind = 0;
    while (kind < ORDER_KIND_COUNT - 1 && !slice_is(question->topic, kinds[kind].topic))
        kind++;
    struct job *job = xmalloc(sizeof *job);
    *job = (struct job){.app = app, .reply = reply, .references = 1};
    read_job(job, question->subject);
    struct slice user_id = slice_of(job->user_id);
    if (kind == ORDER_UNSUBSCRIBE)
        access_note_withdrawal(app->access, user_id, &job->channels);
    else if (kind == ORDER_TERMINATE)
        access_note_termination(app->access, user_id, job->termination);
    else if (kind == ORDER_REVOKE)
        access_revoke(app->access, user_id, job->revoked_ms);

    /* By id, since making room for one connection's subscription may close another. */
    size_t count;
    uint64_t *socket_ids = hub_find_user(app->hub, user_id, &count);
    for (size_t i = 0; i < count; i++) {
        struct connection *connection = connections_find(socket_ids[i]);
        bool came_later = connection && question->asked_by_ms && kind != ORDER_REVOKE &&
                          connection->connected_ms > question->asked_by_ms;
        if (connection && !came_later)
            kinds[kind].apply(job, connection);
    }
    free(socket_ids);
    job_release(job);
}

void orders_serve(void)
{
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        cluster_serve(kinds[i].topic, carry_out);
}

void orders_missed(struct app *app)
{
    log_warn("app %s was cut off from Redis for longer than the backend's withdrawals are kept, so "
             "its users must connect again",
             app->id);
    for (struct connection *each = connections_next(NULL), *next; each; each = next) {
        next = connections_next(each);
        if (each->app == app && credentials_are_vouched(each))
            connection_close(each, CLOSE_RECONNECT, "access has to be checked again");
    }
}

struct giving {
    order_done_fn *done;
    void *context;
};

static void on_answered(void *context, const char *error, const struct cluster_answer *answers,
                        size_t count)
{
    struct giving *giving = context;
    struct error silence;
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t part;
        if (slice_to_u64(answers[i].text, &part)) {
            total += part;
        } else {
            error_set(&silence, "a worker did not answer in time: %.*s",
                      SLICE_ARGS(answers[i].worker));
            error = silence.text;
        }
    }
    giving->done(giving->context, error, total);
    free(giving);
}

void order_give(struct app *app, const struct order *order, order_done_fn *done, void *context)
{
    struct buffer text = {0};
    buffer_add_char(&text, '{');
    rawjson_add_string(&text, "user_id", order->user_id);
    if (order->channels.len) {
        rawjson_add_name(&text, "channels");
        buffer_add(&text, order->channels);
    }
    if (order->reconnect)
        buffer_add_text(&text, ",\"reconnect\":true");
    if (order->revoked_ms)
        rawjson_add_number(&text, "revoked_ms", order->revoked_ms);
    buffer_add_char(&text, '}');
    struct giving *giving = xmalloc(sizeof *giving);
    *giving = (struct giving){done, context};
    struct cluster_question question = {.topic = slice_of(kinds[order->kind].topic),
                                        .subject = buffer_slice(&text),
                                        .is_stored = true};
    cluster_ask(app, &question, ANSWER_TIMEOUT_MS, on_answered, giving);
    buffer_free(&text);
}
