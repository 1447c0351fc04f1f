/* The publish job. Time passes in ticks of a millisecond. At a fixed rate an event is due at the
 * start of its tick, however late it is sent, so a server that holds the publisher up gains
 * nothing. */
#include <err.h>
#include <math.h>

#include "base/alloc.h"
#include "tests/bench/generator/connection.h"
#include "tests/bench/generator/job.h"

enum {
    TICK_US = 1000,
    GIVE_UP_LATENCY_US = 1000000, /* the rate is too high, and more would only take long to drain */
    LINK_BACKLOG_BYTES = 256 * 1024,
    /* With no fixed rate, as much is kept in flight as was delivered in the last SATURATING_US,
     * but less than Redis or a server would cut a reader off for. */
    SATURATING_US = 120000,
    MOST_BYTES_IN_FLIGHT = 4 * 1024 * 1024
};

/* The rate is measured after this share of the time, once queues have filled. */
#define WARM_UP_SHARE 0.3

struct stream {
    struct connection *link;
    struct buffer template;
};

struct progress {
    uint64_t at_us;
    uint64_t delivered;
};

static struct run {
    struct stream *streams;
    size_t stream_count;
    double turn_deliveries; /* caused by sending each template once */
    double turn_bytes;
    double rate;
    double least_turns; /* in flight */
    uint32_t pipeline;
    bool sends_meanwhile;
    uint64_t start_us, warm_us, end_us, next_tick_us;
    uint64_t allowed, sent; /* templates */
    double recent_deliveries;
    struct progress last_tick, warm, end;
} run;

/* Streams go on counting from one job to the next. */
static uint32_t next_numbers[MAX_STREAMS];

static char *next_mark(const struct buffer *template, const char *from)
{
    return memchr(from, STAMP_MARK, (size_t)(template->data + template->len - from));
}

static void start(json_t *command, uint64_t now_us)
{
    json_t *streams = json_object_get(command, "streams");
    double duration_us = job_number(command, "seconds") * 1e6;
    run = (struct run){.stream_count = json_array_size(streams),
                       .rate = job_number(command, "rate"),
                       .pipeline = (uint32_t)job_number(command, "pipeline")};
    if (!run.stream_count || run.stream_count > MAX_STREAMS)
        errx(1, "publish needs 1 to %d streams", MAX_STREAMS);
    run.least_turns = job_number(command, "leastInFlight") / (double)run.stream_count;
    run.streams = xcalloc(run.stream_count, sizeof *run.streams);
    for (size_t i = 0; i < run.stream_count; i++) {
        json_t *item = json_array_get(streams, i);
        struct buffer *template = &run.streams[i].template;
        run.streams[i].link = connection_at((size_t)job_number(item, "link"));
        buffer_add(template, job_text(json_object_get(item, "template")));
        run.turn_bytes += (double)template->len;
        for (char *at = buffer_text(template); (at = next_mark(template, at)); at += STAMP_SIZE) {
            if (strlen(at) < STAMP_SIZE)
                errx(1, "template %zu ends inside a stamp", i);
            run.turn_deliveries += stats.readers[i];
        }
    }
    /* The schedule starts after this set-up, and its first event from a timer like the rest. */
    run.start_us = run.next_tick_us = now_us + TICK_US + 2 * run.stream_count;
    run.warm_us = run.start_us + (uint64_t)(duration_us * WARM_UP_SHARE);
    run.end_us = run.start_us + (uint64_t)duration_us;
    run.last_tick = (struct progress){run.start_us, stats.delivered};
    stats.last_latency_us = 0;
    json_t *meanwhile = json_object_get(command, "meanwhile");
    run.sends_meanwhile = meanwhile;
    if (meanwhile)
        send_job.start(meanwhile, run.start_us);
}

static uint64_t due_us(uint64_t template_number)
{
    double ticks = (double)template_number * 1e6 / TICK_US / run.rate;
    return run.start_us + (uint64_t)ticks * TICK_US;
}

static void allow_what_is_due(uint64_t now_us)
{
    while (due_us(run.allowed) <= now_us && due_us(run.allowed) < run.end_us)
        run.allowed++;
    run.next_tick_us = due_us(run.allowed) < run.end_us ? due_us(run.allowed) : run.end_us;
}

static void allow_what_saturates(uint64_t now_us)
{
    run.recent_deliveries *= exp(-(double)(now_us - run.last_tick.at_us) / SATURATING_US);
    run.recent_deliveries += (double)(stats.delivered - run.last_tick.delivered);
    run.last_tick = (struct progress){now_us, stats.delivered};

    double turns = fmax(run.recent_deliveries / run.turn_deliveries, run.least_turns);
    turns = fmin(turns, MOST_BYTES_IN_FLIGHT / run.turn_bytes);
    turns -= (double)(stats.expected - stats.delivered) / run.turn_deliveries;
    run.allowed = run.sent;
    if (turns > 0 && now_us < run.end_us)
        run.allowed += (uint64_t)(turns * (double)run.stream_count);
    run.next_tick_us = now_us + TICK_US;
}

static void queue_template(uint32_t index, uint64_t due)
{
    struct stream *stream = &run.streams[index];
    for (char *at = stream->template.data; (at = next_mark(&stream->template, at));
         at += STAMP_SIZE) {
        stamp_write(at, (struct stamp){index, next_numbers[index]++, (uint32_t)due});
        stats.expected += stats.readers[index];
    }
    connection_queue(stream->link, buffer_slice(&stream->template));
}

static void send_allowed(uint64_t now_us)
{
    uint64_t first = run.sent;
    for (; run.sent < run.allowed; run.sent++) {
        uint32_t index = (uint32_t)(run.sent % run.stream_count);
        const struct connection *link = run.streams[index].link;
        if (link->unanswered >= run.pipeline || link->output.len >= LINK_BACKLOG_BYTES)
            break;
        queue_template(index, run.rate > 0 ? due_us(run.sent) : now_us);
    }
    for (uint64_t i = first; i < run.sent && i < first + run.stream_count; i++) {
        struct connection *link = run.streams[i % run.stream_count].link;
        if (link->output.len && !link->awaits_room)
            connection_flush(link);
    }
}

static uint64_t advance_publishing(uint64_t now_us)
{
    bool gives_up = stats.last_latency_us > GIVE_UP_LATENCY_US;
    if (!run.warm.at_us && now_us >= run.warm_us)
        run.warm = (struct progress){now_us, stats.delivered};
    if (!run.end.at_us && (now_us >= run.end_us || gives_up))
        run.end = (struct progress){now_us, stats.delivered};
    if (gives_up)
        return JOB_ISSUED;

    if (now_us >= run.next_tick_us)
        (run.rate > 0 ? allow_what_is_due : allow_what_saturates)(now_us);
    send_allowed(now_us);
    if (now_us < run.end_us)
        return run.next_tick_us;
    return run.rate > 0 && run.sent < run.allowed ? JOB_BLOCKED : JOB_ISSUED;
}

static uint64_t advance(uint64_t now_us)
{
    uint64_t publish_us = advance_publishing(now_us);
    uint64_t send_us = run.sends_meanwhile ? send_job.advance(now_us) : JOB_ISSUED;
    return publish_us < send_us ? publish_us : send_us;
}

static void finish(json_t *report)
{
    double rate = 0;
    if (run.warm.at_us && run.end.at_us > run.warm.at_us)
        rate = (double)(run.end.delivered - run.warm.delivered) * 1e6 /
               (double)(run.end.at_us - run.warm.at_us);
    json_object_set_new(report, "deliveryRate", json_real(rate));
    json_object_set_new(report, "requests", json_integer((json_int_t)run.sent));
    for (size_t i = 0; i < run.stream_count; i++)
        buffer_free(&run.streams[i].template);
    free(run.streams);
}

const struct job publish_job = {"publish", start, advance, finish};
