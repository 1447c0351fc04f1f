/* server/transport/xhr_inbox.h: puts pusher-js's sends back in order.
 *
 * Each is a request of its own, so one can overtake another. They carry a rising serial, but other
 * requests use serials too; so a send that follows a hole waits a moment for earlier ones. */
#ifndef CRIER_SERVER_TRANSPORT_XHR_INBOX_H
#define CRIER_SERVER_TRANSPORT_XHR_INBOX_H

#include "server/client/connection.h"

struct xhr_inbox {
    struct connection *connection; /* whose memory must outlive its closing */
    struct list waiting;           /* by serial */
    size_t bytes;
    uint64_t last_serial;
    struct timer timer;
};

void xhr_inbox_init(struct xhr_inbox *inbox, struct connection *connection, uint64_t serial);

/* Copies `messages`, a JSON array of strings. An empty one is a ping. */
void xhr_inbox_add(struct xhr_inbox *inbox, uint64_t serial, struct slice messages);

void xhr_inbox_clear(struct xhr_inbox *inbox);

#endif
