/* server/pusher/client_event.h: an event from one client to the others on a channel. */
#ifndef CRIER_SERVER_PUSHER_CLIENT_EVENT_H
#define CRIER_SERVER_PUSHER_CLIENT_EVENT_H

#include "server/client/connection.h"

/* Publishes an event that has been allowed, and reports it to the webhooks. If the broker fails,
 * the sender gets pusher:error. */
void client_event_publish(struct connection *sender, const struct access_event *event);

#endif
