/* Leaving the cluster in order: the recorder's office first, then the lease and all under it. */
#include "channels/broker/redis/app.h"

enum {
    HANDOVER_PATIENCE_MS = 6000,
    STOP_PATIENCE_MS = 8000
};

void redis_app_finish_stopping(struct redis_app *app, const char *error)
{
    broker_done_fn *done = app->stopped;
    app->phase = APP_STOPPED;
    app->stopped = NULL;
    timer_stop(&app->stop_timer);
    if (done)
        done(app->stopped_context, error);
}

static void on_left(struct redis_app *app, const char *error)
{
    if (error)
        redis_app_finish_stopping(app, error);
    else if (app->phase == APP_LEAVING)
        app->phase = APP_FINISHING;
}

static void leave(struct redis_app *app)
{
    redis_recorder_abdicate(app);
    redis_changes_send(app);
    app->phase = APP_LEAVING;
    redis_heartbeat_stop(&app->heartbeat);
    /* A recorder that is stopping too counts the listeners here as possible successors. */
    redis_app_listen(app, "UNSUBSCRIBE", REDIS_WORKERS, SLICE(""), NULL);
    redis_changes_sweep(app, "leaving", slice_of(app->worker), on_left);
}

static void advance(struct timer *timer)
{
    struct redis_app *app = container_of(timer, struct redis_app, stop_timer);
    uint64_t waited_ms = loop_now_ms() - app->stop_asked_at_ms;
    if (!app->listening || (app->phase == APP_FINISHING && redis_calls_are_idle(&app->calls))) {
        redis_app_finish_stopping(app, NULL);
        return;
    }
    if (waited_ms > STOP_PATIENCE_MS) {
        redis_app_finish_stopping(app, "Redis did not answer in time");
        return;
    }
    timer_start(timer, 0, advance);
    if (app->phase != APP_RESIGNING)
        return;
    if (app->recorder.phase <= RECORDER_SUBSCRIBING || waited_ms > HANDOVER_PATIENCE_MS)
        leave(app);
    else
        redis_heartbeat_soon(app);
}

void redis_app_stop(struct broker *broker, broker_done_fn *done, void *context)
{
    struct redis_app *app = redis_app_of(broker);
    app->phase = APP_RESIGNING;
    app->stopped = done;
    app->stopped_context = context;
    app->stop_asked_at_ms = loop_now_ms();
    redis_heartbeat_soon(app);
    timer_start(&app->stop_timer, 0, advance);
}
