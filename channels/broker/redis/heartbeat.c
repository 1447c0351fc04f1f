#include "channels/broker/redis/heartbeat.h"

#include "base/log.h"
#include "channels/broker/redis/app.h"

enum {
    BEATS_PER_LEASE = 20,
    /* A dead recorder, a flush and the end of a grace period are noticed this soon. */
    LONGEST_INTERVAL_MS = 500
};

struct beat {
    struct redis_call call;
    bool enrolling;
};

/* The answer of lua/scripts/beat.lua, after the rules. */
struct report {
    uint64_t epoch, generation, clock, enrolled, workers;
    struct slice office;
    uint64_t listeners;
    struct slice expired_worker;
    uint64_t more_departures;
};

static struct report take_report(struct slice *fields)
{
    struct report report;
    report.epoch = envelope_take_u64(fields);
    report.generation = envelope_take_u64(fields);
    report.clock = envelope_take_u64(fields);
    report.enrolled = envelope_take_u64(fields);
    report.workers = envelope_take_u64(fields);
    report.office = envelope_take(fields);
    report.listeners = envelope_take_u64(fields);
    report.expired_worker = envelope_take(fields);
    report.more_departures = envelope_take_u64(fields);
    return report;
}

static void on_stale_swept(struct redis_app *app, const char *error)
{
    if (error)
        redis_heartbeat_enrol_again(app, error);
}

static void on_reaped(struct redis_app *app, const char *error)
{
    app->heartbeat.reaping = false;
    if (!error)
        redis_heartbeat_soon(app);
    else if (app->listening)
        log_error("cannot remove a dead worker's members under %s: %s", app->options.prefix, error);
}

static void restore(struct redis_app *app, const struct report *report)
{
    struct redis_heartbeat *heartbeat = &app->heartbeat;
    bool data_was_lost = heartbeat->epoch && heartbeat->epoch != report->epoch;
    if (data_was_lost)
        log_warn("Redis has lost data under %s; restoring rules, members and counts",
                 app->options.prefix);
    heartbeat->enrolled = true;
    redis_subscriptions_restore_counts(app);
    redis_seats_restore(app);
    redis_changes_send(app);
    heartbeat->epoch = report->epoch;
    if (heartbeat->round > 1)
        redis_changes_sweep(app, "stale", slice_of(app->worker), on_stale_swept);
    redis_snapshots_renew_all(app, data_was_lost && heartbeat->workers > 1);
}

static void act_on(struct redis_app *app, const struct report *report, bool enrolling)
{
    struct redis_heartbeat *heartbeat = &app->heartbeat;
    heartbeat->clock = report->clock;
    if (enrolling && report->enrolled)
        restore(app, report);
    if (!report->enrolled || report->epoch != heartbeat->epoch)
        redis_heartbeat_enrol_again(app, NULL);
    if (!heartbeat->enrolled)
        return;

    heartbeat->workers = report->workers;
    if (report->generation != heartbeat->generation)
        redis_snapshots_touch_heads(app);
    heartbeat->generation = report->generation;
    redis_recorder_review(app, report->office, report->listeners);
    if (report->expired_worker.len && !heartbeat->reaping) {
        heartbeat->reaping = true;
        redis_changes_sweep(app, "expired", report->expired_worker, on_reaped);
    }
    if (report->more_departures)
        redis_heartbeat_soon(app);
    redis_app_try_going_up(app);
}

static void on_timer(struct timer *timer)
{
    redis_heartbeat_soon(container_of(timer, struct redis_app, heartbeat.timer));
}

static void on_answer(struct redis_call *call, const char *error, struct slice fields)
{
    struct redis_app *app = call->app;
    struct redis_heartbeat *heartbeat = &app->heartbeat;
    heartbeat->in_flight = false;
    if (!app->listening)
        return;
    uint64_t interval_ms = app->session->lease_ms / BEATS_PER_LEASE;
    timer_start(&heartbeat->timer,
                interval_ms < LONGEST_INTERVAL_MS ? interval_ms : LONGEST_INTERVAL_MS, on_timer);
    if (error && call->is_sent && strcmp(error, heartbeat->logged_error.text) != 0)
        log_error("cannot renew the lease under %s: %s", app->options.prefix, error);
    error_set(&heartbeat->logged_error, "%s", error ? error : "");
    if (error)
        return;

    if (heartbeat->wanted_again)
        redis_heartbeat_soon(app);
    redis_rules_adopt(app, &fields);
    struct report report = take_report(&fields);
    if (fields.data && app->phase < APP_LEAVING)
        act_on(app, &report, container_of(call, struct beat, call)->enrolling);
    redis_changes_report_transitions(app, fields);
}

static void send_beat(struct task *task)
{
    struct redis_app *app = container_of(task, struct redis_app, heartbeat.soon);
    struct redis_heartbeat *heartbeat = &app->heartbeat;
    heartbeat->wanted_again = heartbeat->in_flight;
    if (heartbeat->in_flight || app->phase >= APP_LEAVING)
        return;
    heartbeat->in_flight = true;

    struct beat *beat = redis_call_new(app, sizeof *beat, SCRIPT_BEAT, ANSWER_IN_BAND, on_answer);
    struct resp_arguments *arguments = &beat->call.arguments;
    beat->enrolling = !heartbeat->enrolled;
    heartbeat->round += beat->enrolling;
    redis_changes_describe(app, arguments);
    resp_add_u64(arguments, app->session->lease_ms);
    resp_add_u64(arguments, beat->enrolling);
    resp_add_u64(arguments, heartbeat->clock);
    if (app->recorder.phase == RECORDER_RECORDING)
        resp_add_u64(arguments, app->recorder.batches);
    else
        resp_add(arguments, SLICE(""));
    resp_add_u64(arguments, app->phase == APP_RESIGNING);
    redis_call_send(&beat->call);
}

void redis_heartbeat_soon(struct redis_app *app)
{
    if (app->listening)
        task_defer(&app->heartbeat.soon);
}

void redis_heartbeat_enrol_again(struct redis_app *app, const char *error)
{
    if (app->heartbeat.enrolled && error)
        log_error("cannot update members and counts under %s: %s", app->options.prefix, error);
    else if (app->heartbeat.enrolled)
        redis_heartbeat_soon(app);
    app->heartbeat.enrolled = false;
}

void redis_heartbeat_stop(struct redis_heartbeat *heartbeat)
{
    heartbeat->enrolled = false;
    timer_stop(&heartbeat->timer);
    task_cancel(&heartbeat->soon);
}

void redis_heartbeat_init(struct redis_heartbeat *heartbeat)
{
    heartbeat->soon.run = send_beat;
}
