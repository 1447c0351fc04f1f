/* server/cli/publisher.h: sends one channel's events through the HTTP API, in order and once. */
#ifndef CRIER_SERVER_CLI_PUBLISHER_H
#define CRIER_SERVER_CLI_PUBLISHER_H

#include "server/cli/remote.h"

enum {
    PUBLISHER_MAX_BATCH = 1000
};

/* It owns nothing. The app must have a secret. */
struct publisher {
    struct remote *remote;
    const struct access_options *app;
    const char *channel, *event;
    bool has_reached_server;
};

/* Publishes each of `data`, which is valid UTF-8, and returns the last HTTP status: 200, or else
 * `error` says why not. It rides out a short outage, unless the server was never reached. */
long publisher_send(struct publisher *publisher, const struct slice *data, size_t count,
                    struct error *error);

#endif
