/* tests/bench/generator/replies.h: the messages that are not events: greetings, confirmations and
 * refusals. */
#ifndef CRIER_BENCH_REPLIES_H
#define CRIER_BENCH_REPLIES_H

#include "tests/bench/generator/connection.h"

/* Starts a request's clock; it stops when `reply` has been seen `count` times. `reply` is borrowed
 * until then, and NULL stands for the head of an HTTP response. */
void replies_await(struct connection *connection, const char *reply, uint32_t count);

void replies_saw_head(struct connection *connection);

/* Looks through `text`, which holds whole messages, for awaited replies and for refusals. */
void replies_scan(struct connection *connection, struct slice text);

/* Takes whole messages of any kind. Text is searched for replies only while some are awaited. */
void messages_scan(struct connection *connection, struct slice text);

/* What follows the first `needle` in `text`, or SLICE_NONE. */
struct slice text_after(struct slice text, const char *needle);

#endif
