/* channels/broker/redis/calls.h: an app's calls of its scripts. */
#ifndef CRIER_CHANNELS_BROKER_REDIS_CALLS_H
#define CRIER_CHANNELS_BROKER_REDIS_CALLS_H

#include "channels/broker/redis/session/session.h"

struct redis_app;
struct redis_call;

enum redis_answer_route {
    ANSWER_BY_REPLY,
    /* Through the inbox, and so in order with the channels' messages. */
    ANSWER_IN_BAND,
    /* The same, but large: only a few are asked for at a time, since Redis cuts a subscriber off
     * when too much waits for it. */
    ANSWER_IN_BAND_PACED
};

/* Runs once and never inside redis_call_send(). The call is freed after it. */
typedef void redis_finished_fn(struct redis_call *call, const char *error, struct slice answer);

struct redis_call {
    struct list link;
    struct redis_app *app;
    enum redis_script script; /* with SCRIPT_NONE, the arguments are a whole command */
    enum redis_answer_route route;
    struct resp_arguments arguments; /* the caller adds them before sending */
    redis_finished_fn *finished;

    uint64_t id;
    const char *refusal;
    bool is_sent, awaits_reply, is_finished;
};

struct redis_calls {
    struct list awaiting_reply, awaiting_answer, paced, refused;
    size_t paced_in_flight;
    uint64_t last_id;
    struct task report_refused;
};

void redis_calls_init(struct redis_calls *calls);

/* Returns `size` zeroed bytes that start with a struct redis_call, for the caller to send or to
 * refuse. */
void *redis_call_new(struct redis_app *app, size_t size, enum redis_script script,
                     enum redis_answer_route route, redis_finished_fn *finished);
void redis_call_send(struct redis_call *call);

/* `why` is static text. */
void redis_call_refuse(struct redis_call *call, const char *why);

/* Sends a call that the broker's user made, after the joins and leaves made before it; or refuses
 * it, if the app is not up or Redis is far behind. */
void redis_call_submit(struct redis_call *call);

/* Takes an answer that arrived in the inbox. */
void redis_calls_take_answer(struct redis_calls *calls, struct slice fields);

bool redis_calls_are_idle(const struct redis_calls *calls);

/* Finishes every call with `error`. None may be sent from then on, until the links are new. */
void redis_calls_fail_all(struct redis_calls *calls, const char *error);

/* Whether so much waits to be written that no more events should be added. */
bool redis_calls_are_backed_up(const struct redis_app *app);

#endif
