/* The jobs that work through a list of requests: open and send. */
#include <err.h>

#include "base/alloc.h"
#include "tests/bench/generator/job.h"
#include "tests/bench/generator/protocols.h"
#include "tests/bench/generator/replies.h"

/* Finding a free port gets slow as one address's ports fill up. */
enum {
    CONNECTIONS_A_SOURCE = 4096,
    STREAMS_A_SOCKET = 100
};

static struct {
    json_t *command;
    json_t *items;
    size_t next;
    uint64_t start_us;
    uint64_t window;
    double rate;
    const char *reply;
    const struct protocol *protocol;
    size_t first_opened;
} run;

static size_t opened;

static void start(json_t *command, uint64_t now_us)
{
    run.command = command;
    run.items = json_object_get(command, "items");
    run.next = 0;
    run.start_us = now_us;
    run.window = (uint64_t)job_number(command, "window");
    run.rate = job_number(command, "rate");
    run.reply = json_string_value(json_object_get(command, "reply"));
}

/* `begin` returns false if its item must wait. */
static uint64_t advance(uint64_t now_us, bool (*begin)(json_t *item))
{
    for (; run.next < json_array_size(run.items); run.next++) {
        uint64_t due_ms = run.rate > 0 ? (uint64_t)((double)run.next * 1000 / run.rate) : 0;
        if (run.start_us + due_ms * 1000 > now_us)
            return run.start_us + due_ms * 1000;
        if (stats.asked - stats.answered >= run.window ||
            !begin(json_array_get(run.items, run.next)))
            return JOB_BLOCKED;
    }
    return JOB_ISSUED;
}

static void start_opening(json_t *command, uint64_t now_us)
{
    static const struct protocol *const protocols[] = {
        &websocket_protocol,     &http_protocol,        &sse_protocol,       &xhr_polling_protocol,
        &xhr_streaming_protocol, &cursor_poll_protocol, &etag_poll_protocol, &lines_protocol,
        &redis_protocol,         &one_shot_protocol,    &http2_protocol,     &http2_sse_protocol,
        &http2_poll_protocol};
    start(command, now_us);
    run.first_opened = opened;
    struct slice name = job_text(json_object_get(command, "protocol"));
    for (size_t i = 0; i < ARRAY_LEN(protocols); i++) {
        run.protocol = protocols[i];
        if (slice_is(name, run.protocol->name))
            return;
    }
    errx(1, "there is no protocol named \"%.*s\"", SLICE_ARGS(name));
}

static struct connection *connect_item(struct endpoint endpoint, struct slice request)
{
    if (run.protocol != &http2_sse_protocol && run.protocol != &http2_poll_protocol)
        return connection_open(run.protocol, endpoint, request);
    size_t earlier_streams = run.next % STREAMS_A_SOCKET;
    struct connection *stream;
    if (earlier_streams) {
        stream = connection_open_stream(run.protocol, request);
    } else {
        /* The first stream is also the socket's connection, which must not send this as it is. */
        stream = connection_open(run.protocol, endpoint, SLICE(""));
        free(stream->request);
        stream->request = slice_dup(request);
    }
    struct connection *carrier = connection_at(opened - earlier_streams);
    http2_request(carrier, stream, request);
    connection_flush(carrier);
    return stream;
}

static bool open_item(json_t *item)
{
    uint32_t first_stream = (uint32_t)job_number(item, "firstStream");
    uint32_t streams = (uint32_t)job_number(item, "streams");
    if ((uint64_t)first_stream + streams > MAX_STREAMS)
        errx(1, "there may be at most %d streams", MAX_STREAMS);
    struct endpoint endpoint = {.port = (uint16_t)job_number(run.command, "port"),
                                .source = (uint16_t)job_number(run.command, "source") +
                                          run.next / CONNECTIONS_A_SOURCE,
                                .tls = json_is_true(json_object_get(run.command, "tls"))};
    struct connection *connection =
        connect_item(endpoint, job_text(json_object_get(item, "request")));
    opened++;
    json_t *own_stream = json_object_get(item, "ownStream");
    reader_init(&connection->reader, first_stream, streams,
                own_stream ? json_integer_value(own_stream) : -1);
    connection->only_counts = json_is_true(json_object_get(item, "onlyCounts"));
    struct slice ack = job_text(json_object_get(item, "ack"));
    connection->ack = ack.data ? slice_dup(ack) : NULL;
    connection->reader.may_skip = json_is_true(json_object_get(item, "maySkip"));
    replies_await(connection, run.reply, (uint32_t)job_number(item, "replies"));
    return true;
}

static uint64_t advance_opening(uint64_t now_us)
{
    return advance(now_us, open_item);
}

static void finish_opening(json_t *report)
{
    json_t *ids = json_array();
    for (size_t i = run.first_opened; i < opened; i++)
        json_array_append_new(ids, json_string(connection_at(i)->socket_id));
    json_object_set_new(report, "socketIds", ids);
}

static void start_sending(json_t *command, uint64_t now_us)
{
    start(command, now_us);
    uint64_t events = (uint64_t)job_number(command, "events");
    for (size_t stream = 0; events && stream < MAX_STREAMS; stream++)
        stats.expected += events * stats.readers[stream];
}

static bool send_item(json_t *item)
{
    struct connection *sender = connection_at((size_t)job_number(item, "to"));
    struct connection *answerer = connection_at((size_t)job_number(item, "answerer"));
    if (sender->unanswered || answerer->awaited)
        return false;
    json_t *messages = json_object_get(item, "messages");
    for (size_t i = 0; i < json_array_size(messages); i++)
        connection_queue(sender, job_text(json_array_get(messages, i)));
    replies_await(answerer, run.reply, (uint32_t)job_number(item, "replies"));
    connection_flush(sender);
    return true;
}

static uint64_t advance_sending(uint64_t now_us)
{
    return advance(now_us, send_item);
}

const struct job open_job = {"open", start_opening, advance_opening, finish_opening};
const struct job send_job = {"send", start_sending, advance_sending, NULL};
