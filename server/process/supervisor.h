/* server/process/supervisor.h: starts a node's workers, replaces one that dies and passes signals
 * on. It keeps their sockets open, so connections wait for a replacement instead of failing. */
#ifndef CRIER_SERVER_PROCESS_SUPERVISOR_H
#define CRIER_SERVER_PROCESS_SUPERVISOR_H

#include "server/process/node.h"

/* Returns once all workers have gone. False if they could not start, or did not stop cleanly. */
bool supervisor_run(struct node *node, struct error *error);

#endif
