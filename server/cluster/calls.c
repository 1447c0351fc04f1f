/* The asker's side: from a question to the last answer. */
#include "server/cluster/state.h"

struct call {
    struct table_entry entry;
    struct cluster *cluster; /* NULL once it has ended */
    struct buffer number;
    struct buffer message; /* empty once it is sent */
    bool is_stored, is_publishing, is_heard;
    struct table workers; /* those who were asked, and any that answered before that was known */
    size_t silent_count;
    struct timer deadline;
    cluster_answered_fn *done;
    void *context;
};

static struct cluster_worker *worker_of(struct table_entry *entry)
{
    return container_of(entry, struct cluster_worker, entry);
}

static struct call *find_call(const struct cluster *cluster, struct slice number)
{
    struct table_entry *entry = table_find(&cluster->calls, number);
    return entry ? container_of(entry, struct call, entry) : NULL;
}

static void finish(struct call *call, const char *error)
{
    table_remove(&call->cluster->calls, &call->entry);
    call->cluster = NULL;
    timer_stop(&call->deadline);
    struct cluster_answer *answers = xcalloc(table_count(&call->workers) + 1, sizeof *answers);
    size_t count = 0;
    table_for_each(entry, &call->workers) {
        const struct cluster_worker *worker = worker_of(entry);
        /* One that has yet to join is not described, but what it did counts. */
        if (!error)
            answers[count++] =
                (struct cluster_answer){slice_of(worker->description ? worker->description : "{}"),
                                        slice_of(worker->answer)};
    }
    call->done(call->context, error, answers, count);
    free(answers);
    while (call->workers.first)
        workers_drop(&call->workers, call->workers.first);
    buffer_free(&call->number);
    buffer_free(&call->message);
    if (!call->is_publishing)
        free(call);
}

static void finish_if_answered(struct call *call)
{
    if (call->is_heard && !call->silent_count)
        finish(call, NULL);
}

static void on_deadline(struct timer *timer)
{
    struct call *call = container_of(timer, struct call, deadline);
    finish(call, call->is_heard ? NULL : "Redis did not pass the request on in time");
}

static void on_published(void *context, const char *error, bool heard)
{
    (void)heard;
    struct call *call = context;
    call->is_publishing = false;
    if (!call->cluster)
        free(call);
    else if (error)
        finish(call, error);
}

static void send_if_possible(struct call *call)
{
    struct cluster *cluster = call->cluster;
    if (!call->message.len || !cluster->knows_workers || !cluster->hears_answers)
        return;
    struct broker *broker = cluster->app->broker;
    struct broker_publication publication = {.channel = SLICE(WORKERS_CHANNEL),
                                             .payload = buffer_slice(&call->message),
                                             .transient = !call->is_stored};
    call->is_publishing = true;
    broker->ops->publish(broker, &publication, 1, SLICE_NONE, on_published, call);
    buffer_free(&call->message);
}

void cluster_ask(struct app *app, const struct cluster_question *question, uint64_t timeout_ms,
                 cluster_answered_fn *done, void *context)
{
    struct cluster *cluster = app->cluster;
    if (!cluster || !app->broker->ops->is_up(app->broker)) {
        done(context, cluster ? "Redis is unreachable" : "the app is shutting down", NULL, 0);
        return;
    }
    struct call *call = xmalloc(sizeof *call);
    *call = (struct call){
        .cluster = cluster, .is_stored = question->is_stored, .done = done, .context = context};
    buffer_add_u64(&call->number, ++cluster->call_count);
    buffer_printf(&call->message, "%.*s %s %.*s ", SLICE_ARGS(worker_id(cluster->id)),
                  buffer_text(&call->number), SLICE_ARGS(question->topic));
    buffer_add(&call->message, question->subject);
    table_add(&cluster->calls, &call->entry, buffer_slice(&call->number));
    workers_get(&call->workers, worker_id(cluster->id));
    timer_start(&call->deadline, timeout_ms, on_deadline);
    send_if_possible(call);
}

void calls_send_waiting(struct cluster *cluster)
{
    table_for_each(entry, &cluster->calls)
        send_if_possible(container_of(entry, struct call, entry));
}

static void expect(struct call *call, struct slice id, struct slice description)
{
    struct cluster_worker *worker = workers_get(&call->workers, id);
    if (!worker->description) {
        worker->description = slice_dup(description);
        call->silent_count += !worker->answer;
    }
}

void calls_on_own_question(struct cluster *cluster, struct slice number)
{
    struct call *call = find_call(cluster, number);
    if (!call || call->is_heard)
        return;
    call->is_heard = true;
    expect(call, worker_id(cluster->id), cluster_own_worker());
    table_for_each(entry, &cluster->workers)
        expect(call, table_key(entry), slice_of(worker_of(entry)->description));
}

void calls_on_answer(struct cluster *cluster, struct slice message)
{
    struct call *call = find_call(cluster, slice_split(&message, ' '));
    struct cluster_worker *worker =
        call && message.data ? workers_get(&call->workers, slice_split(&message, ' ')) : NULL;
    if (!worker || worker->answer)
        return;
    worker->answer = slice_dup(message);
    call->silent_count -= worker->description != NULL;
    finish_if_answered(call);
}

void calls_on_departure(struct cluster *cluster, struct slice id)
{
    if (slice_equal(id, worker_id(cluster->id)))
        return;
    table_for_each(each, &cluster->calls) {
        struct call *call = container_of(each, struct call, entry);
        struct table_entry *entry = table_find(&call->workers, id);
        if (entry && !worker_of(entry)->answer) {
            workers_drop(&call->workers, entry);
            call->silent_count--;
            finish_if_answered(call);
        }
    }
}

void calls_fail(struct cluster *cluster, const char *error)
{
    table_for_each(entry, &cluster->calls)
        finish(container_of(entry, struct call, entry), error);
}
