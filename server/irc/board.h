/* server/irc/board.h: the internal channel through which workers share the chat's records.
 *
 * A record is a member of that channel for as long as some worker keeps it pinned. So the broker's
 * leases clear a dead worker's records away, and its snapshots repair whatever an outage hid. */
#ifndef CRIER_SERVER_IRC_BOARD_H
#define CRIER_SERVER_IRC_BOARD_H

#include "channels/broker/broker.h"

/* Arguments are borrowed for the call. A `subject` is a room's name or a user's session. */
struct irc_board_listener {
    void (*pinned)(struct slice subject, struct slice record);
    void (*unpinned)(struct slice subject, uint64_t version);
    /* These surround a `pinned` for each record that there is, at first and after an outage. */
    void (*review_begins)(void);
    void (*review_ends)(bool was_interrupted);
    /* A record that was pinned with this owner has been reported. */
    void (*confirmed)(void *owner);
    void (*posted)(struct slice note);
};

/* Both are borrowed until irc_board_close(), before which every pin must be gone. */
void irc_board_open(struct broker *broker, const struct irc_board_listener *listener);
void irc_board_close(void);

/* Whether this worker hears what the others say. */
bool irc_board_is_live(void);

/* Replaces `*pin`, which may be NULL, so that the subject is never without a record. */
void irc_board_pin(struct broker_seat **pin, const char *subject, uint64_t version,
                   struct slice record, void *owner);
void irc_board_unpin(struct broker_seat **pin);

/* Tells every worker once. The last three are as for the broker's publish(). */
void irc_board_post(struct slice note, struct slice idempotency_key, broker_published_fn *done,
                    void *context);

#endif
