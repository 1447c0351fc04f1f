/* server/irc/transport.h: a connection that speaks IRC. The roster must be open. */
#ifndef CRIER_SERVER_IRC_TRANSPORT_H
#define CRIER_SERVER_IRC_TRANSPORT_H

#include "server/net/net.h"

extern const struct service irc_service;

#endif
