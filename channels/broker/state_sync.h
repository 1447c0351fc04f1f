/* channels/broker/state_sync.h: keeps its owner's copy of a state channel equal to the store's.
 * It loads the keys a page at a time, passes changes on, and loads again if any was missed. */
#ifndef CRIER_CHANNELS_BROKER_STATE_SYNC_H
#define CRIER_CHANNELS_BROKER_STATE_SYNC_H

#include "channels/broker/broker.h"

/* Arguments are borrowed for the callback, which must not free the sync. */
struct state_sync_listener {
    /* A load begins: forget every key. The copy is not whole until `loaded`. */
    void (*reset)(void *owner);
    /* One with a `key` is that key's latest; any other marks a change that the store missed.
     * During a load, different keys come in no order. */
    void (*changed)(void *owner, const struct broker_message *message);
    /* `page` is the load's last, and says since when the store is intact. */
    void (*loaded)(void *owner, const struct broker_page *page);
    /* All that was stored before state_sync_confirm() has been passed on. May be NULL. */
    void (*confirmed)(void *owner);
};

/* Lets an owner choose when each read starts. */
struct state_sync_pacer {
    /* The owner is to call state_sync_read(), now or later. */
    void (*wants_read)(void *owner);
    /* Follows each read that started, even after state_sync_free(). `page` is NULL on failure. */
    void (*read_ended)(const struct broker_page *page);
};

struct state_sync;

/* `broker`, `channel` and `listener` are borrowed until state_sync_free(). This one subscribes. */
struct state_sync *state_sync_subscribe(struct broker *broker, struct slice channel,
                                        const struct state_sync_listener *listener, void *owner);

/* This one is for an owner that has the subscription, and passes on what that reports.
 * `pacer` is borrowed for good, and may be NULL. */
struct state_sync *state_sync_new(struct broker *broker, struct slice channel,
                                  const struct state_sync_listener *listener,
                                  const struct state_sync_pacer *pacer, void *owner);
void state_sync_on_ready(struct state_sync *sync, uint64_t head);
void state_sync_on_interrupted(struct state_sync *sync);
void state_sync_on_message(struct state_sync *sync, const struct broker_message *message);

/* False if no read is needed any more. */
bool state_sync_read(struct state_sync *sync);

/* Accepts NULL. */
void state_sync_free(struct state_sync *sync);

/* Whether the copy is whole, and follows the store. */
bool state_sync_is_live(const struct state_sync *sync);

/* The position of the latest change that was passed on, or at which the load began. */
uint64_t state_sync_position(const struct state_sync *sync);

/* Whether the copy is no older than a position that any worker gave out before `confirmed`. */
bool state_sync_has_reached(const struct state_sync *sync, uint64_t position);

/* Asks for `confirmed`, which takes a round trip to the store. */
void state_sync_confirm(struct state_sync *sync);

#endif
