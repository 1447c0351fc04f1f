#include "channels/broker/redis/recorder.h"

#include "base/log.h"
#include "base/metrics.h"
#include "channels/broker/redis/app.h"

enum {
    /* Redis serves nobody else while it stores a batch. */
    BATCH_ARGUMENTS = 3 * 500,
    BATCH_BYTES = 256 * 1024,
    MAX_HELD_BYTES = 64 * 1024 * 1024
};

static void stand(struct redis_app *app);

static void set_phase(struct redis_recorder *recorder, enum redis_recorder_phase phase)
{
    metric_add(METRIC_RECORDERS,
               (phase == RECORDER_RECORDING) - (recorder->phase == RECORDER_RECORDING));
    recorder->phase = phase;
}

static void forget_heard(struct redis_recorder *recorder)
{
    buffer_free(&recorder->heard.bytes);
    recorder->heard.count = 0;
}

/* The patterns in order, as one list; NULL where there is none. */
static const char *pattern_at(const struct redis_patterns *patterns, size_t index)
{
    const struct redis_pattern_pair *pair = &patterns->pairs[index / 2];
    return index % 2 ? pair->without_star : pair->usual;
}

void redis_recorder_stand_down(struct redis_app *app)
{
    struct redis_recorder *recorder = &app->recorder;
    for (size_t i = 0; i < recorder->next_pattern; i++)
        if (pattern_at(&recorder->patterns, i))
            redis_session_listen(app->session, SLICE("PUNSUBSCRIBE"),
                                 slice_of(pattern_at(&recorder->patterns, i)), NULL);
    recorder->next_pattern = 0;
    redis_patterns_free(&recorder->patterns);
    list_remove(&recorder->ticket.link);
    recorder->candidacy = NULL;
    recorder->batches = 0;
    forget_heard(recorder);
    task_cancel(&recorder->send);
    set_phase(recorder, RECORDER_IDLE);
}

static void on_stored(struct redis_call *call, const char *error, struct slice reply)
{
    if (!call->app->listening || slice_is(reply, "stored"))
        return;
    if (!slice_is(reply, "fenced"))
        log_error("cannot record events, so their subscribers get a gap: %.*s",
                  SLICE_ARGS(error ? slice_of(error) : reply));
    redis_heartbeat_soon(call->app);
}

/* A batch number that never reaches Redis raises the generation. */
static void drop_heard(struct redis_app *app)
{
    log_error("cannot record events, so subscribers get a gap: Redis is not keeping up");
    forget_heard(&app->recorder);
    app->recorder.batches++;
}

static void send_heard(struct redis_app *app)
{
    struct redis_recorder *recorder = &app->recorder;
    if (recorder->phase != RECORDER_RECORDING || !recorder->heard.count)
        return;
    if (redis_calls_are_backed_up(app)) {
        drop_heard(app);
        return;
    }
    struct redis_call *call =
        redis_call_new(app, sizeof *call, SCRIPT_RECORD, ANSWER_BY_REPLY, on_stored);
    resp_add_u64(&call->arguments, ++recorder->batches);
    buffer_add(&call->arguments.bytes, buffer_slice(&recorder->heard.bytes));
    call->arguments.count += recorder->heard.count;
    forget_heard(recorder);
    redis_call_send(call);
}

static void on_turn_end(struct task *task)
{
    send_heard(container_of(task, struct redis_app, recorder.send));
}

void redis_recorder_hear(struct redis_app *app, struct slice channel, struct slice payload,
                         struct slice pattern)
{
    struct redis_recorder *recorder = &app->recorder;
    if (recorder->phase < RECORDER_PROMISED ||
        !redis_patterns_select(&recorder->patterns, &app->rules.history, channel, pattern))
        return;
    bool fits = !redis_app_is_oversized(app, channel, payload);
    resp_add(&recorder->heard, channel);
    resp_add(&recorder->heard, envelope_origin_name(fits ? BROKER_FROM_BACKEND : BROKER_OVERSIZED));
    resp_add(&recorder->heard, fits ? payload : SLICE(""));
    if (recorder->heard.count >= BATCH_ARGUMENTS || recorder->heard.bytes.len >= BATCH_BYTES)
        send_heard(app);
    if (recorder->heard.bytes.len > MAX_HELD_BYTES)
        drop_heard(app);
    task_defer(&recorder->send);
}

static void start_recording(struct redis_app *app)
{
    log_debug("recording for %s", app->options.prefix);
    set_phase(&app->recorder, RECORDER_RECORDING);
    send_heard(app);
}

static void on_election(struct redis_call *call, const char *error, struct slice fields)
{
    struct redis_app *app = call->app;
    if (call != app->recorder.candidacy)
        return;
    app->recorder.candidacy = NULL;
    struct slice office = envelope_take(&fields);
    if (slice_is(office, "mine"))
        start_recording(app);
    else if (slice_is(office, "promised"))
        set_phase(&app->recorder, RECORDER_PROMISED);
    else
        redis_recorder_stand_down(app);

    if (error) {
        log_error("cannot become the recorder under %s: %s", app->options.prefix, error);
    } else if (!slice_is(office, "stale")) {
        app->recorder.has_tried = true;
        redis_app_try_going_up(app);
    }
}

/* One pattern at a time, so that a refusal of any is seen. */
static void subscribe_next(struct redis_app *app)
{
    struct redis_recorder *recorder = &app->recorder;
    while (recorder->next_pattern < 2 * recorder->patterns.count) {
        const char *pattern = pattern_at(&recorder->patterns, recorder->next_pattern++);
        if (pattern) {
            redis_session_listen(app->session, SLICE("PSUBSCRIBE"), slice_of(pattern),
                                 &recorder->ticket);
            return;
        }
    }
    set_phase(recorder, RECORDER_STANDING);
    recorder->candidacy =
        redis_call_new(app, sizeof *recorder->candidacy, SCRIPT_ELECT, ANSWER_IN_BAND, on_election);
    resp_add(&recorder->candidacy->arguments, SLICE("take"));
    redis_call_send(recorder->candidacy);
}

static void on_pattern_confirmed(struct redis_ticket *ticket, const char *refusal)
{
    struct redis_app *app = container_of(ticket, struct redis_app, recorder.ticket);
    if (!refusal) {
        subscribe_next(app);
        return;
    }
    redis_recorder_stand_down(app);
    if (app->recorder.must_be_wide) {
        /* Without a recorder a plain PUBLISH would vanish, so the app must not be up. */
        struct error why;
        error_set(&why, "it refused PSUBSCRIBE %s*: %s", app->options.prefix, refusal);
        redis_session_reset(app->session, why.text);
        return;
    }
    log_info("Redis's ACL allows only patterns that it lists, so the recorder hears all of %s*",
             app->options.prefix);
    app->recorder.must_be_wide = true;
    stand(app);
}

static void stand(struct redis_app *app)
{
    struct redis_recorder *recorder = &app->recorder;
    set_phase(recorder, RECORDER_SUBSCRIBING);
    redis_patterns_init(&recorder->patterns, app->options.prefix, &app->rules.history,
                        recorder->must_be_wide);
    subscribe_next(app);
}

static void on_released(struct redis_call *call, const char *error, struct slice fields)
{
    (void)fields;
    if (error && call->app->listening)
        log_warn("cannot hand the recorder over: %s", error);
}

static void release(struct redis_app *app, bool was_cut)
{
    send_heard(app);
    struct redis_call *call =
        redis_call_new(app, sizeof *call, SCRIPT_ELECT, ANSWER_IN_BAND, on_released);
    resp_add(&call->arguments, SLICE("release"));
    resp_add_u64(&call->arguments, app->recorder.batches);
    resp_add_u64(&call->arguments, was_cut);
    redis_call_send(call);
    redis_recorder_stand_down(app);
}

void redis_recorder_abdicate(struct redis_app *app)
{
    if (app->recorder.phase == RECORDER_RECORDING)
        release(app, false);
    else
        redis_recorder_stand_down(app);
}

void redis_recorder_take_signal(struct redis_app *app, struct slice signal)
{
    if (slice_is(signal, "cut") && app->recorder.phase == RECORDER_RECORDING)
        release(app, true);
    else if (slice_is(signal, "go") && app->recorder.phase == RECORDER_PROMISED)
        start_recording(app);
}

void redis_recorder_review(struct redis_app *app, struct slice office, uint64_t workers)
{
    struct redis_recorder *recorder = &app->recorder;
    bool mine = slice_is(office, "mine");
    if ((recorder->phase == RECORDER_RECORDING && !mine) ||
        (recorder->phase == RECORDER_PROMISED && !slice_is(office, "promised")))
        redis_recorder_stand_down(app);

    if (app->phase != APP_RUNNING) {
        if (recorder->phase == RECORDER_RECORDING && workers <= 1)
            release(app, false);
    } else if (recorder->phase == RECORDER_IDLE) {
        if (mine || slice_is(office, "vacant") || slice_is(office, "offered"))
            stand(app);
        else
            recorder->has_tried = true;
    }
}

void redis_recorder_init(struct redis_recorder *recorder)
{
    recorder->ticket.confirmed = on_pattern_confirmed;
    recorder->send.run = on_turn_end;
}
