/* channels/read_budget.h: paces reads from the store by the memory that their pages will hold until
 * clients have taken them. Apps take turns. Private to channels/. */
#ifndef CRIER_CHANNELS_READ_BUDGET_H
#define CRIER_CHANNELS_READ_BUDGET_H

#include "channels/channel.h"

/* Embedded in its owner, who cancels it before going away. */
struct read_request {
    struct list link;
    /* Called from a task. It starts a read, or finds that it needs none. */
    void (*granted)(struct read_request *request);
};

/* One that already waits keeps its place. */
void read_budget_request(struct hub *hub, struct read_request *request);
void read_budget_cancel(struct hub *hub, struct read_request *request);

/* Around each read, granted or not. `page` is NULL if it failed. */
void read_budget_begin(void);
void read_budget_end(const struct broker_page *page);

size_t page_payload_bytes(const struct broker_page *page);

#endif
