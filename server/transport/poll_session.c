#include "server/transport/poll_session.h"

#include "base/memory.h"
#include "server/transport/http_handshake.h"
#include "server/transport/send.h"

enum {
    /* The kernel takes an answer of this size at once, so nothing of it is copied to wait. */
    SMALL_RESPONSE_BYTES = 32 * 1024
};

struct poll_session {
    struct session session;
    struct exchange *first_exchange; /* until it is answered */
    struct positions positions;
    uint64_t number;      /* in the latest cursor given out */
    uint32_t unconfirmed; /* the messages that went out with that cursor */
    uint32_t channels_digest;
};

static struct poll_session *poll_of(const struct connection *connection)
{
    return container_of(connection, struct poll_session, session.connection);
}

static struct backlog *backlog_of(struct poll_session *poll)
{
    return &poll->session.connection.subscriber.backlog;
}

static struct slice token(const struct connection *connection)
{
    return (struct slice){session_of(connection)->key, TOKEN_BYTES};
}

static void frame_message(struct buffer *out, struct slice message)
{
    buffer_add_char(out, ',');
    buffer_add(out, message);
}

static void before_position(void *context, struct buffer *out, uint64_t channel_key,
                            uint64_t position)
{
    (void)out;
    positions_advance(context, channel_key, position);
}

static const char body_end[] = "]}\n";

/* The latest body. They are not kept with each poll, which must be small while it waits. */
static struct buffer body;
static struct body_tail tail;

/* With `may_share`, the result may be only the start of the body. */
static struct slice make_body(const struct cursor *cursor, const struct gathered *messages,
                              bool may_share)
{
    tail = (struct body_tail){0};
    body.len = 0;
    buffer_add(&body, SLICE("{\"cursor\":\""));
    cursor_add(&body, cursor);
    buffer_add(&body, SLICE("\",\"messages\":["));
    struct slice last = messages->shared.len ? messages->shared : messages->own;
    if (messages->shared.len)
        buffer_add(&body, messages->own);
    if (may_share && last.len > SMALL_RESPONSE_BYTES) {
        tail = (struct body_tail){last, messages->batch, slice_of(body_end)};
    } else {
        buffer_add(&body, last);
        buffer_add_text(&body, body_end);
    }
    return buffer_slice(&body);
}

struct slice poll_body(const struct cursor *cursor, struct slice messages)
{
    return make_body(cursor, &(struct gathered){.own = messages}, false);
}

void poll_respond(struct exchange *exchange, struct slice text)
{
    struct response response = {.status = 200, .content_type = "application/json", .body = text};
    if (text.data == body.data)
        response.tail = tail;
    exchange_respond(exchange, &response);
}

/* The unconfirmed messages again, or else any new ones under a new cursor. */
static struct slice next_body(struct poll_session *poll, bool may_share)
{
    struct gathered messages;
    bool may_be_large = poll->unconfirmed || memory_has_room(SESSION_RESPONSE_BYTES);
    poll->number += !poll->unconfirmed && !backlog_empty(backlog_of(poll));
    poll->unconfirmed = (uint32_t)backlog_gather_shared(
        backlog_of(poll),
        &(struct gather){.framing = frame_message,
                         .max_bytes = may_be_large ? SESSION_RESPONSE_BYTES : SMALL_RESPONSE_BYTES,
                         .max_messages = poll->unconfirmed,
                         .before_position = before_position,
                         .context = &poll->positions},
        &messages);
    struct slice *first = messages.own.len ? &messages.own : &messages.shared;
    if (first->len)
        *first = slice_skip(*first, 1); /* its comma */
    return make_body(&(struct cursor){token(&poll->session.connection), poll->number,
                                      positions_slice(&poll->positions)},
                     &messages, may_share);
}

/* A slow client's backlog is dropped. If it then asks for a repeat, it must start afresh from its
 * own cursor, since the positions here have moved past what it never got. */
static void refuse_lost_repeat(struct poll_session *poll)
{
    if (poll->unconfirmed && backlog_empty(backlog_of(poll))) {
        poll->unconfirmed = 0;
        session_answer(&poll->session, REQUEST_GONE, SLICE_NONE);
    }
}

static void answer_parked(struct poll_session *poll)
{
    refuse_lost_repeat(poll);
    if (poll->session.parked)
        session_answer(&poll->session, REQUEST_ANSWERED,
                       next_body(poll, !relay_is_remote(poll->session.parked)));
}

static void answer_first(struct poll_session *poll)
{
    poll_respond(poll->first_exchange, next_body(poll, true));
    poll->first_exchange = NULL;
    session_await_request(&poll->session);
}

static bool flush(struct connection *connection)
{
    struct poll_session *poll = poll_of(connection);
    if (poll->first_exchange && connection_is_open(connection))
        answer_first(poll);
    else
        answer_parked(poll);
    return false;
}

static void on_timed_out(struct timer *timer)
{
    answer_parked(container_of(timer, struct poll_session, session.timer));
}

static void end(struct relay_target *target)
{
    struct poll_session *poll = container_of(target, struct poll_session, session.target);
    session_release(&poll->session);
    free(poll->positions.text);
    free(poll);
}

uint32_t poll_channels_digest(const struct request *request)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < request->arg_count; i++)
        if (slice_is(request->args[i].name, "channel"))
            sum += channel_key(request->args[i].value) | 1;
    return (uint32_t)sum;
}

static void take_poll(struct poll_session *poll, struct session_request *session_request,
                      const struct request_args *request)
{
    answer_parked(poll);
    uint64_t digest = 0;
    slice_to_u64(request->body, &digest);
    bool wants_other_channels = digest && digest != poll->channels_digest;
    if (request->number == poll->number) {
        backlog_consume(backlog_of(poll), poll->unconfirmed);
        poll->unconfirmed = 0;
    } else if (request->number + 1 != poll->number || !poll->unconfirmed) {
        session_request_answer(session_request, REQUEST_GONE, SLICE_NONE);
        return;
    }
    if (wants_other_channels ||
        (connection_is_closed(&poll->session.connection) && backlog_empty(backlog_of(poll)))) {
        end(&poll->session.target);
        session_request_answer(session_request, REQUEST_GONE, SLICE_NONE);
    } else {
        session_park(&poll->session, session_request, request->amount, on_timed_out);
    }
}

static void on_session_request(struct relay_target *target, struct session_request *session_request,
                               const struct request_args *request)
{
    struct poll_session *poll = container_of(target, struct poll_session, session.target);
    struct session *session = &poll->session;
    if (request->kind == REQUEST_POLL) {
        take_poll(poll, session_request, request);
    } else if (request->kind == REQUEST_SEND) {
        send_deliver(&session->connection, session_request, request->body);
    } else {
        if (request->kind == REQUEST_ABANDON && session->parked &&
            session->parked->id == request->number)
            session_answer(session, REQUEST_GONE, SLICE_NONE);
        session_request_answer(session_request, REQUEST_GONE, SLICE_NONE);
    }
}

/* The session stays until a poll has fetched the reason, or none comes. */
static void close_with(struct connection *connection, int code, const char *reason)
{
    refuse_lost_repeat(poll_of(connection));
    connection_send_error(connection, code, reason);
    flush(connection);
}

static void subscribed(struct connection *connection, struct slice channel, uint64_t position)
{
    positions_track(&poll_of(connection)->positions, channel_key(channel), position);
}

/* A large answer takes its turn with the other writes, or a crowd's would hold up the loop. */
static void opened(struct connection *connection)
{
    struct poll_session *poll = poll_of(connection);
    if (backlog_of(poll)->bytes > SMALL_RESPONSE_BYTES)
        subscriber_resume(&connection->subscriber);
    else
        answer_first(poll);
}

static void refuse(struct connection *connection, int status, const char *reason)
{
    exchange_fail(poll_of(connection)->first_exchange, status, reason);
    end(&session_of(connection)->target);
}

static const struct transport transport = {
    .name = "poll",
    .gauge = METRIC_CONNECTIONS_POLL,
    .flush = flush,
    .close = close_with,
    .subscribed = subscribed,
    .token = token,
    .opened = opened,
    .refuse = refuse,
};

void poll_session_open(struct app *app, struct exchange *exchange, const struct cursor *cursor)
{
    static const struct relay_target_ops relay_target_ops = {on_session_request, end};
    struct poll_session *poll = xmalloc(sizeof *poll);
    *poll =
        (struct poll_session){.first_exchange = exchange,
                              .channels_digest = poll_channels_digest(exchange_request(exchange))};
    char key[TOKEN_BYTES];
    relay_make_token(app->relay, key);
    session_init(&poll->session, &transport, &relay_target_ops, app,
                 handshake_address_key(exchange_request(exchange)),
                 (struct slice){key, sizeof key});
    exchange_watch(exchange, http_handshake_abandon, &poll->session.connection);
    handshake_start(&poll->session.connection, exchange_request(exchange), cursor);
}
