/* server/cluster/state.h: what the files of this folder share. Private to them.
 *
 * Each worker is a member of WORKERS_CHANNEL, where questions go as "ASKER NUMBER TOPIC SUBJECT".
 * Since a channel has one order, its members when the asker hears its own question are exactly
 * those who hear it too. They answer on the asker's own channel, as "NUMBER WORKER TEXT". */
#ifndef CRIER_SERVER_CLUSTER_STATE_H
#define CRIER_SERVER_CLUSTER_STATE_H

#include "base/timer.h"
#include "channels/names/channel_name.h"
#include "server/cluster/cluster.h"

#define ANSWERS_PREFIX "#answers-"

enum {
    WORKER_ID_BYTES = 16
};

struct cluster_worker {
    struct table_entry entry;
    char id[WORKER_ID_BYTES];
    char *description; /* owned; NULL in a call, until the worker is known to be asked */
    char *answer;      /* owned; only in a call */
};

/* The stored questions that a worker has read since it found their chain broken, if it has. */
struct stretch {
    bool is_broken;
    uint64_t count, bytes;
};

struct cluster {
    struct app *app;
    void (*missed)(struct app *app);
    char id[WORKER_ID_BYTES];
    struct buffer answers_channel;
    struct broker_subscription *questions, *answers;
    struct broker_member_ref *member_ref;
    struct table workers;
    struct table calls; /* this worker's questions that wait, by number */
    uint64_t call_count;
    bool hears_questions, hears_answers, knows_workers, has_joined;

    uint64_t position;         /* of the last stored question that was heard; at first, a time */
    uint64_t latest;           /* of those that came during the read */
    struct cluster_read *read; /* under way, or NULL */
    struct stretch since_break;
    struct timer retry;
    uint64_t cut_off_ms; /* when it last heard all; 0 while it does */
    bool is_behind;
};

static inline struct slice worker_id(const char id[WORKER_ID_BYTES])
{
    return (struct slice){id, WORKER_ID_BYTES};
}

/* Finds or adds one. NULL if `id` is no worker's. */
struct cluster_worker *workers_get(struct table *workers, struct slice id);
void workers_drop(struct table *workers, struct table_entry *entry);

/* In calls.c. */
void calls_send_waiting(struct cluster *cluster);
void calls_on_own_question(struct cluster *cluster, struct slice number);
void calls_on_answer(struct cluster *cluster, struct slice message);
void calls_on_departure(struct cluster *cluster, struct slice id);
void calls_fail(struct cluster *cluster, const char *error);

#endif
