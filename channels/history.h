/* channels/history.h: a channel's reads of its stored messages. Private to channels/.
 *
 * A channel has one read in flight at most, and keeps the latest pages for a moment, so a crowd
 * that resumes together shares a few reads and one encoding. */
#ifndef CRIER_CHANNELS_HISTORY_H
#define CRIER_CHANNELS_HISTORY_H

#include "channels/channel.h"

/* Embedded in whoever waits for a page; list_remove() on `link` ends the wait. */
struct history_reader {
    struct list link;
    uint64_t since;
    uint64_t last; /* counts only while `since` is 0 */
    /* Called after any read of the channel. `page` is set only if it answers this reader's own
     * question; others look at the pages that are kept, and wait again if need be. */
    void (*woken)(struct history_reader *reader, const struct broker_page *page);
};

void history_wait(struct channel *channel, struct history_reader *reader);

/* A kept page and the index in it of the message that follows `position`, or NULL. Borrowed until
 * the loop runs again. */
struct batch *history_find(struct channel *channel, uint64_t position, uint32_t *index);

/* Where to go on, if what follows `position` is known to be gone; or else 0. */
uint64_t history_after_hole(const struct channel *channel, uint64_t position);

/* Whether a subscriber that skips ahead to `position` is to be told. On a cache channel that keeps
 * one event, the one that follows replaces all that it skipped. */
bool history_is_gap(const struct channel *channel, uint64_t position, uint64_t head);

/* Once for the worker. `before_page` is called before catching up publishes so many bytes. */
void history_configure(void (*before_page)(struct channel *channel, size_t bytes));

/* Marks the channel as behind, and publishes what follows its position until it is not. */
void history_catch_up(struct channel *channel, void (*caught_up)(struct channel *channel));

/* Starts the reads that had to wait while the channel was not ready. */
void history_resume(struct channel *channel);

/* Forgets the pages that are kept, since a read would now give others. */
void history_drop_pages(struct channel *channel);

void history_free(struct channel *channel);

#endif
