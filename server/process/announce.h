/* server/process/announce.h: telling the user, and systemd, that the server is up. */
#ifndef CRIER_SERVER_PROCESS_ANNOUNCE_H
#define CRIER_SERVER_PROCESS_ANNOUNCE_H

#include "server/process/node.h"

/* Prints the URLs and two commands to try, in one write to standard output, with no secret. */
void announce_start(const struct node *node);

#endif
