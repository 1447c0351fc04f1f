/* channels/broker/redis/link/link_state.h: what link.c (a link's life) and traffic.c share. */
#ifndef CRIER_CHANNELS_BROKER_REDIS_LINK_LINK_STATE_H
#define CRIER_CHANNELS_BROKER_REDIS_LINK_LINK_STATE_H

#include "base/loop.h"
#include "base/timer.h"
#include "channels/broker/redis/link/link.h"
#include "channels/broker/redis/link/resolver.h"

enum redis_link_phase {
    LINK_CONNECTING,
    LINK_SHAKING_HANDS,
    LINK_OPEN,
    LINK_FAILED
};

struct redis_link {
    enum redis_link_phase phase;
    const struct redis_link_listener *listener;
    void *owner;
    struct error failure;
    struct task report_failure;

    struct redis_address address;
    struct redis_resolver *resolver;
    struct string_list candidates; /* numeric addresses, tried in turn */
    size_t tried;
    struct timer patience;

    redisAsyncContext *hiredis;
    SSL_CTX *tls_context;
    SSL *tls;
    uv_poll_t *poll;
    int watched;

    struct task write;
    struct buffer command;
    size_t written; /* of hiredis's output buffer */
    void (*pushed)(void *owner, const struct resp_push *push);
    struct buffer input;
    bool heard;
};

/* Sets the events to wait for; free if they are the same as before. */
void redis_link_watch(struct redis_link *link, int events);

void redis_link_read(struct redis_link *link);
void redis_link_write(struct redis_link *link);

#endif
