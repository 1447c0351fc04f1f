#include "server/transport/xhr_session.h"

#include "base/rawjson.h"
#include "server/pusher/handshake.h"
#include "server/transport/xhr_send_queue.h"

struct xhr_session {
    struct session session;
    struct relay_subscription *relay_subscription;
    struct xhr_send_queue sends;
    struct buffer close_message; /* set once it has closed */
    size_t read_limit;
    bool is_reachable; /* by other workers */
    bool has_opened;
};

static struct xhr_session *xhr_of(const struct connection *connection)
{
    return container_of(connection, struct xhr_session, session.connection);
}

/* An empty message answers a ping: a heartbeat would make a streaming client ping again. */
static void frame_message(struct buffer *out, struct slice message)
{
    buffer_add(out, SLICE("a["));
    if (message.len)
        rawjson_quote_ascii(out, message);
    buffer_add(out, SLICE("]\n"));
}

void xhr_add_close_message(struct buffer *out, int code, const char *reason)
{
    struct buffer message = {0};
    error_message_add(&message, code, reason);
    frame_message(out, buffer_slice(&message));
    buffer_free(&message);
    buffer_printf(out, "c[%d,", code);
    rawjson_quote_ascii(out, slice_of(reason));
    buffer_add(out, SLICE("]\n"));
}

/* Answers the parked read with what there is, or else with a heartbeat. */
static void answer_read(struct xhr_session *xhr)
{
    static struct buffer body;
    body.len = 0;
    if (!xhr->has_opened)
        buffer_add(&body, SLICE(XHR_OPEN_FRAME));
    xhr->has_opened = true;

    struct backlog *backlog = &xhr->session.connection.subscriber.backlog;
    struct gather gather = {.framing = frame_message, .max_bytes = xhr->read_limit - body.len};
    struct slice frames;
    size_t count = backlog_gather(backlog, &gather, &frames);
    if (count && !body.len && !xhr->close_message.len) {
        /* The usual answer is the frames alone, which need no copy. */
        session_answer(&xhr->session, REQUEST_ANSWERED, frames);
        backlog_consume(backlog, count);
        return;
    }
    buffer_add(&body, frames);
    backlog_consume(backlog, count);

    bool is_last = xhr->close_message.len && backlog_empty(backlog) && body.len <= xhr->read_limit;
    if (is_last)
        buffer_add(&body, buffer_slice(&xhr->close_message));
    if (!body.len)
        buffer_add(&body, SLICE("h\n"));
    session_answer(&xhr->session, is_last ? REQUEST_LAST_ANSWER : REQUEST_ANSWERED,
                   buffer_slice(&body));
}

static bool flush(struct connection *connection)
{
    struct xhr_session *xhr = xhr_of(connection);
    if (!xhr->session.parked || !xhr->is_reachable)
        return false;
    answer_read(xhr);
    return xhr->session.parked != NULL;
}

static void on_quiet(struct timer *timer)
{
    answer_read(container_of(timer, struct xhr_session, session.timer));
}

static void end(struct relay_target *target)
{
    struct xhr_session *xhr = container_of(target, struct xhr_session, session.target);
    session_release(&xhr->session);
    xhr_send_queue_clear(&xhr->sends);
    relay_subscription_free(xhr->relay_subscription);
    buffer_free(&xhr->close_message);
    free(xhr);
}

/* The session stays until a read has fetched the reason, or none comes. */
static void close_with(struct connection *connection, int code, const char *reason)
{
    struct xhr_session *xhr = xhr_of(connection);
    xhr_add_close_message(&xhr->close_message, code, reason);
    if (xhr->session.parked)
        answer_read(xhr);
}

static void take_read(struct xhr_session *xhr, struct session_request *session_request,
                      uint64_t limit)
{
    if (xhr->session.parked) {
        struct buffer close_message = {0};
        xhr_add_close_message(&close_message, CLOSE_OVERLOADED,
                              "another request reads this connection");
        session_answer(&xhr->session, REQUEST_LAST_ANSWER, buffer_slice(&close_message));
        buffer_free(&close_message);
    }
    xhr->read_limit = limit < SESSION_RESPONSE_BYTES ? limit : SESSION_RESPONSE_BYTES;
    session_park(&xhr->session, session_request,
                 xhr->close_message.len ? 0 : server_settings->heartbeat_ms, on_quiet);
}

static void on_session_request(struct relay_target *target, struct session_request *session_request,
                               const struct request_args *request)
{
    struct xhr_session *xhr = container_of(target, struct xhr_session, session.target);
    if (request->kind == REQUEST_XHR_READ) {
        take_read(xhr, session_request, request->amount);
    } else if (request->kind == REQUEST_XHR_SEND && !xhr->close_message.len) {
        xhr_send_queue_add(&xhr->sends, request->number, request->body);
        session_request_answer(session_request, REQUEST_ANSWERED, SLICE_NONE);
    } else {
        /* pusher-js never abandons a read but to disconnect. */
        if (request->kind == REQUEST_ABANDON)
            end(target);
        session_request_answer(session_request, REQUEST_GONE, SLICE_NONE);
    }
}

static void on_reachable(void *context)
{
    struct xhr_session *xhr = context;
    xhr->is_reachable = true;
    subscriber_resume(&xhr->session.connection.subscriber);
}

void xhr_session_open(struct app *app, const struct request *request,
                      struct session_request *session_request, const struct request_args *read)
{
    static const struct transport transport = {
        .name = "xhr", .gauge = METRIC_CONNECTIONS_XHR, .flush = flush, .close = close_with};
    static const struct relay_target_ops relay_target_ops = {on_session_request, end};
    struct xhr_session *xhr = xcalloc(1, sizeof *xhr);
    session_init(&xhr->session, &transport, &relay_target_ops, app, handshake_address_key(request),
                 read->key);
    xhr_send_queue_init(&xhr->sends, &xhr->session.connection, read->number);
    xhr->relay_subscription = relay_subscription_new(app->relay, read->key, on_reachable, xhr);
    /* A closed session stays, so it is still there after this. */
    handshake_start(&xhr->session.connection, request, NULL);
    take_read(xhr, session_request, read->amount);
}
