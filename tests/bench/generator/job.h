/* tests/bench/generator/job.h: the work that one command asks for. One job runs at a time. */
#ifndef CRIER_BENCH_JOB_H
#define CRIER_BENCH_JOB_H

#include <jansson.h>

#include "base/slice.h"

/* What `advance` returns, if not the time at which it must next be called. */
#define JOB_BLOCKED (UINT64_MAX - 1) /* until some socket is served */
#define JOB_ISSUED UINT64_MAX        /* all is sent; what it is owed may still be on its way */

struct job {
    const char *name;
    /* `command` stays valid until the job has finished. */
    void (*start)(json_t *command, uint64_t now_us);
    uint64_t (*advance)(uint64_t now_us);
    /* Adds the job's own members to its report. May be NULL. */
    void (*finish)(json_t *report);
};

/* Both take `items`, and start them with at most `window` unanswered and, if it is given, `rate` a
 * second. An item is answered once `reply` (by default a response's head) has come `replies` times.
 *
 * open: {protocol, port, tls, source, items: [{request, replies, firstStream, streams, ownStream,
 *       maySkip, onlyCounts, ack}]}
 *       reports `socketIds`. It uses a new local address for every few thousand connections.
 *       Over http2-sse and http2-poll, each hundred items share a socket. A WebSocket with an
 *       `ack` sends that text, an event's id and "}} for the last event of each read.
 * send: {events, items: [{to, answerer, messages, replies}]}
 *       `to` and `answerer` number connections. It also awaits `events` events of every stream. */
extern const struct job open_job;
extern const struct job send_job;

/* publish: {seconds, rate, leastInFlight, pipeline, streams: [{link, template}]}
 * Sends the templates in turn, each on connection `link`, filling in every stamp. `rate` is in
 * templates a second; without it the server is kept as busy as a bounded delay allows, starting
 * with `leastInFlight` templates. An HTTP link has at most `pipeline` requests in flight.
 * Reports the templates sent as `requests`, and the steady `deliveryRate`. `meanwhile`, if given,
 * is the command of a send job that runs at the same time. */
extern const struct job publish_job;

/* A member that is absent reads as 0 or SLICE_NONE. */
static inline double job_number(json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static inline struct slice job_text(json_t *string)
{
    return (struct slice){json_string_value(string), json_string_length(string)};
}

#endif
