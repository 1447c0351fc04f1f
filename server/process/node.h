/* server/process/node.h: a running server: its settings, its sockets and its workers. */
#ifndef CRIER_SERVER_PROCESS_NODE_H
#define CRIER_SERVER_PROCESS_NODE_H

#include <signal.h>

#include "server/process/listeners.h"
#include "server/settings/arguments.h"

/* It owns nothing. */
struct node {
    const char *program; /* as the user typed it */
    const struct arguments *arguments;
    struct settings *settings;
    struct listeners *listeners;
};

/* Serves until told to stop: in this process with one worker, or else under a supervisor. */
bool node_serve(struct node *node, struct error *error);

/* The rest is for the supervisor. */

/* SIGTERM, SIGINT and SIGHUP, which node_serve() blocks until somebody handles them. */
sigset_t node_signals(void);

/* The settings as they now stand, which the caller frees; NULL on failure. */
struct settings *node_reread_settings(const struct node *node, struct error *error);

/* Makes this process worker `index`, and returns when that has stopped. */
bool node_run_worker(struct node *node, size_t index, void (*started)(void *context), void *context,
                     struct error *error);

#endif
