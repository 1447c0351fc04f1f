/* server/cluster/cluster.h: puts a question to every running worker of an app, and collects their
 * answers. Arguments are borrowed for the call, and a callback's for the callback. */
#ifndef CRIER_SERVER_CLUSTER_CLUSTER_H
#define CRIER_SERVER_CLUSTER_CLUSTER_H

#include "server/app/app.h"

/* Says who this worker is. Before any cluster_new(). */
void cluster_identify(size_t worker_index);
/* A JSON object of its host, listen, worker and pid; borrowed for the process's life. */
struct slice cluster_own_worker(void);

/* Joins the app's workers, once its broker exists. `missed` is called if stored questions were put
 * while this worker was cut off, and can no longer be read. */
struct cluster *cluster_new(struct app *app, void (*missed)(struct app *app));
/* Ends the questions that wait, with an error. Every reply must have been sent. Accepts NULL. */
void cluster_free(struct cluster *cluster);

/* Whether the other workers know of this one, and it has heard all that they asked. */
bool cluster_is_joined(const struct cluster *cluster);

struct cluster_question {
    struct slice topic; /* one word */
    struct slice subject;
    /* A worker that is cut off hears it on its return, before its clients get any newer event. */
    bool is_stored;
    /* For a handler that hears it late: a time on this machine's clock by which it had been asked.
     * Or else 0. */
    uint64_t asked_by_ms;
};

/* It must call cluster_reply() once, now or later. */
struct cluster_reply;
typedef void cluster_handler_fn(struct app *app, const struct cluster_question *question,
                                struct cluster_reply *reply);

/* For all apps. `topic` is borrowed for good. */
void cluster_serve(const char *topic, cluster_handler_fn *handler);
void cluster_reply(struct cluster_reply *reply, struct slice text);

struct cluster_answer {
    struct slice worker; /* as from cluster_own_worker() */
    struct slice text;   /* SLICE_NONE if it stayed silent */
};

/* With an `error`, it is not known who was asked and there are no answers. Otherwise there is one
 * for each running worker, this one's first. */
typedef void cluster_answered_fn(void *context, const char *error,
                                 const struct cluster_answer *answers, size_t count);

/* `done` runs once, perhaps at once: when all have answered, or after `timeout_ms`. A worker stops
 * counting as running when it leaves or its lease lapses. */
void cluster_ask(struct app *app, const struct cluster_question *question, uint64_t timeout_ms,
                 cluster_answered_fn *done, void *context);

#endif
