/* channels/hub_options.h: what the fan-out, a hub and a subscription are set up with. */
#ifndef CRIER_CHANNELS_HUB_OPTIONS_H
#define CRIER_CHANNELS_HUB_OPTIONS_H

#include "channels/broker/broker.h"
#include "channels/subscriber.h"

struct fanout_options {
    size_t max_backlog_bytes; /* of one subscriber */
    uint64_t rest_ms;         /* between flushes */
};

/* Copied, but what it points to is borrowed for the hub's life. */
struct hub_options {
    const char *app_id;
    struct broker *broker;
    size_t max_event_bytes;
    bool client_events;
    /* A client found a cache channel empty. May be NULL. */
    void (*cache_missed)(void *context, struct slice channel);
    void *context;
};

enum {
    MAX_CHOSEN_KEYS = 100
};

/* What a subscriber wants of a state channel. */
struct state_choice {
    const struct slice *keys; /* globs of up to MAX_STATE_KEY_BYTES; none means all */
    size_t key_count;
    uint64_t interval_ms; /* the least time between two changes of one key */
};

struct hub_request {
    struct slice channel;               /* a valid name, or an internal one */
    const struct broker_member *member; /* who joins its member list, or NULL */
    uint64_t since;                     /* replay what follows this position, or BROKER_START */
    uint64_t last;                      /* or this many events */
    struct slice acked_by;              /* or what this user has not acknowledged; SLICE_NONE */
    struct state_choice choice;
    bool resumed;  /* the client was here before: replay or send a gap */
    bool restart;  /* a repeat starts over as a new subscription would */
    bool unseen;   /* an operator's look: not counted as a subscriber */
    bool unasked;  /* the subscriber did not ask for it, and is told so first */
    bool held;     /* it is made ready, but takes effect only after hub_release() */
    uint8_t grant; /* the owner's note of what allowed it, below 32 */
};

#endif
