/* server/transport/relay_letter.h: a visit, or its answer, as it crosses between workers: one line
 * of fields, then the body. */
#ifndef CRIER_SERVER_TRANSPORT_RELAY_LETTER_H
#define CRIER_SERVER_TRANSPORT_RELAY_LETTER_H

#include "base/buffer.h"
#include "server/transport/relay.h"

/* Its slices are borrowed. */
struct letter {
    uint64_t visit_id;
    struct slice reply_to; /* the channel of the visitor's worker; empty in an answer */
    struct visit_request request;
    enum visit_outcome outcome; /* of an answer, whose body is the request's */
};

void letter_add(struct buffer *out, const struct letter *letter);
bool letter_parse(struct letter *letter, struct slice text);

#endif
