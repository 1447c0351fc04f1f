#include "channels/broker/redis/changes.h"

#include "channels/broker/redis/app.h"

enum {
    /* Redis serves nobody else while it applies one. */
    BATCH_CHANGES = 250,
    REST_MS = 50
};

struct batch {
    struct redis_call call;
    uint64_t number, round;
    size_t changes;
};

struct sweep {
    struct redis_call call;
    const char *reason;
    char *worker;
    void (*done)(struct redis_app *app, const char *error);
};

void redis_changes_describe(const struct redis_app *app, struct resp_arguments *arguments)
{
    resp_add_u64(arguments, app->options.transition != NULL);
    resp_add_u64(arguments, app->options.announce_counts);
    resp_add_u64(arguments, app->options.leave_grace_ms);
    resp_add_u64(arguments, app->options.offline_grace_ms);
}

void redis_changes_report_transitions(struct redis_app *app, struct slice fields)
{
    static const char *const names[] = {[BROKER_OCCUPIED] = "occupied",
                                        [BROKER_VACATED] = "vacated",
                                        [BROKER_MEMBER_ADDED] = "added",
                                        [BROKER_MEMBER_REMOVED] = "removed",
                                        [BROKER_COUNT_CHANGED] = "counted"};
    while (fields.len && app->options.transition) {
        struct slice name = envelope_take(&fields);
        struct broker_transition transition = {.channel = envelope_take(&fields)};
        transition.user_id = envelope_take(&fields);
        transition.count = envelope_take_u64(&fields);
        for (size_t kind = 0; fields.data && kind < ARRAY_LEN(names); kind++) {
            transition.kind = (enum broker_transition_kind)kind;
            if (slice_is(name, names[kind]))
                app->options.transition(app->options.context, &transition);
        }
    }
}

static void on_applied(struct redis_call *call, const char *error, struct slice fields)
{
    struct batch *batch = container_of(call, struct batch, call);
    struct redis_app *app = call->app;
    bool applied = !error && envelope_take_u64(&fields);
    if (batch->round == app->heartbeat.round && app->heartbeat.enrolled) {
        if (applied)
            redis_seats_confirm(app, batch->number);
        else
            redis_heartbeat_enrol_again(app, error);
    }
    redis_changes_report_transitions(app, fields);
}

static struct batch *open_batch(struct redis_app *app)
{
    struct redis_changes *changes = &app->changes;
    if (!list_empty(&changes->batches)) {
        struct batch *last = container_of(changes->batches.prev, struct batch, call.link);
        if (last->changes < BATCH_CHANGES)
            return last;
    }
    struct batch *batch =
        redis_call_new(app, sizeof *batch, SCRIPT_CHANGE, ANSWER_IN_BAND, on_applied);
    batch->number = ++changes->last_batch;
    redis_changes_describe(app, &batch->call.arguments);
    resp_add_u64(&batch->call.arguments, app->heartbeat.epoch);
    list_append(&changes->batches, &batch->call.link);
    return batch;
}

uint64_t redis_changes_add(struct redis_app *app, const char *verb, struct slice channel,
                           struct slice subject, struct slice info)
{
    struct batch *batch = open_batch(app);
    batch->changes++;
    resp_add(&batch->call.arguments, slice_of(verb));
    resp_add(&batch->call.arguments, channel);
    resp_add(&batch->call.arguments, subject);
    resp_add(&batch->call.arguments, info);
    return batch->number;
}

void redis_changes_end_batch(struct redis_app *app)
{
    container_of(app->changes.batches.prev, struct batch, call.link)->changes = BATCH_CHANGES;
}

static void on_rested(struct timer *timer)
{
    redis_changes_send(container_of(timer, struct redis_app, changes.rest));
}

void redis_changes_send(struct redis_app *app)
{
    struct redis_changes *changes = &app->changes;
    if (!app->heartbeat.enrolled)
        return;
    changes->urgent = false;
    redis_subscriptions_add_changed_counts(app);
    if (!list_empty(&changes->batches))
        timer_start(&changes->rest, REST_MS, on_rested);
    for (struct list *link; (link = list_pop(&changes->batches));) {
        struct batch *batch = container_of(link, struct batch, call.link);
        batch->round = app->heartbeat.round;
        redis_call_send(&batch->call);
    }
}

void redis_changes_send_urgent(struct redis_app *app)
{
    if (app->changes.urgent)
        redis_changes_send(app);
}

void redis_changes_schedule(struct redis_app *app, bool urgent)
{
    app->changes.urgent |= urgent;
    if (urgent || !timer_running(&app->changes.rest))
        task_defer(&app->changes.soon);
}

static void on_soon(struct task *task)
{
    redis_changes_send(container_of(task, struct redis_app, changes.soon));
}

static void sweep_from(struct redis_app *app, const struct sweep *plan, struct slice cursor);

static void on_page_swept(struct redis_call *call, const char *error, struct slice fields)
{
    struct sweep *sweep = container_of(call, struct sweep, call);
    struct slice cursor = envelope_take(&fields);
    redis_changes_report_transitions(call->app, fields);
    if (cursor.len && !slice_is(cursor, "0")) {
        sweep_from(call->app, sweep, cursor);
    } else {
        free(sweep->worker);
        sweep->done(call->app, error);
    }
}

/* Takes over the plan's `worker`. */
static void sweep_from(struct redis_app *app, const struct sweep *plan, struct slice cursor)
{
    struct sweep *sweep =
        redis_call_new(app, sizeof *sweep, SCRIPT_SWEEP, ANSWER_IN_BAND, on_page_swept);
    sweep->reason = plan->reason;
    sweep->worker = plan->worker;
    sweep->done = plan->done;
    redis_changes_describe(app, &sweep->call.arguments);
    resp_add(&sweep->call.arguments, slice_of(sweep->reason));
    resp_add(&sweep->call.arguments, slice_of(sweep->worker));
    resp_add(&sweep->call.arguments, cursor);
    redis_call_send(&sweep->call);
}

void redis_changes_sweep(struct redis_app *app, const char *reason, struct slice worker,
                         void (*done)(struct redis_app *app, const char *error))
{
    sweep_from(app, &(struct sweep){.reason = reason, .worker = slice_dup(worker), .done = done},
               SLICE("0"));
}

void redis_changes_init(struct redis_changes *changes)
{
    list_init(&changes->batches);
    changes->soon.run = on_soon;
}

void redis_changes_free(struct redis_changes *changes)
{
    for (struct list *link; (link = list_pop(&changes->batches));) {
        struct batch *batch = container_of(link, struct batch, call.link);
        buffer_free(&batch->call.arguments.bytes);
        free(batch);
    }
    task_cancel(&changes->soon);
    timer_stop(&changes->rest);
}
