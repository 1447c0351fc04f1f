#include "channels/broker/redis/calls.h"

#include "channels/broker/redis/app.h"

enum {
    /* Shared by a session's apps. By default Redis cuts a subscriber off at twice this. */
    PACED_BYTES_IN_FLIGHT = 16 * 1024 * 1024,
    MAX_UNSENT_BYTES = 64 * 1024 * 1024
};

static const char unreachable[] = "Redis is not reachable";

static void transmit(struct redis_call *call);

static void release_if_done(struct redis_call *call)
{
    if (call->is_finished && !call->awaits_reply) {
        buffer_free(&call->arguments.bytes);
        free(call);
    }
}

static bool has_room(const struct redis_app *app)
{
    size_t in_flight = app->calls.paced_in_flight;
    size_t largest_page = BROKER_PAGE_BYTES + app->options.max_payload_bytes;
    return !in_flight ||
           in_flight < PACED_BYTES_IN_FLIGHT / largest_page / app->session->tenant_count;
}

static void finish(struct redis_call *call, const char *error, struct slice answer)
{
    struct redis_app *app = call->app;
    list_remove(&call->link);
    if (call->is_sent && call->route == ANSWER_IN_BAND_PACED) {
        app->calls.paced_in_flight--;
        for (struct list *link; has_room(app) && (link = list_pop(&app->calls.paced));)
            transmit(container_of(link, struct redis_call, link));
    }
    call->finished(call, error, answer);
    call->is_finished = true;
    release_if_done(call);
}

static void finish_with_error_reply(struct redis_call *call, const char *text)
{
    /* Redis appends where in the script it happened. */
    const char *place = strstr(text, " script: ");
    struct error error;
    error_set(&error, "Redis answered: %.*s", (int)(place ? (size_t)(place - text) : strlen(text)),
              text);
    struct slice reply = slice_of(text);
    struct slice code = slice_split(&reply, ' ');
    if (slice_is(code, "NOSCRIPT") || slice_is(code, "READONLY") || slice_is(code, "MASTERDOWN") ||
        (slice_is(code, "LAYOUT") && redis_app_is_up(call->app)))
        redis_session_reset(call->app->session, error.text);
    finish(call, error.text, SLICE_NONE);
}

/* A NULL reply means that the links are going, after which all calls are failed together. */
static void on_reply(redisAsyncContext *hiredis, void *data, void *context)
{
    (void)hiredis;
    struct redis_call *call = context;
    const redisReply *reply = data;
    call->awaits_reply = false;
    if (call->is_finished)
        release_if_done(call);
    else if (reply && reply->type == REDIS_REPLY_ERROR)
        finish_with_error_reply(call, reply->str);
    else if (reply && call->route == ANSWER_BY_REPLY)
        finish(call, NULL,
               reply->type == REDIS_REPLY_INTEGER
                   ? slice_of(resp_decimal((uint64_t)reply->integer).text)
                   : redis_reply_text(reply));
}

static bool send_command(struct redis_call *call)
{
    struct redis_app *app = call->app;
    struct redis_link *link = app->session->commands;
    if (call->script == SCRIPT_NONE)
        return redis_link_send(link, NULL, 0, &call->arguments, on_reply, call);
    /* The rules go with every call, so that the first one after a flush can restore them. */
    return redis_link_send(
        link,
        RESP_WORDS(SLICE("EVALSHA"), slice_of(app->session->digests[call->script]), SLICE("1"),
                   slice_of(app->key), slice_of(app->inbox),
                   slice_of(resp_decimal(app->heartbeat.round).text),
                   slice_of(resp_decimal(call->id).text),
                   slice_of(resp_decimal(app->rules.version).text), slice_of(app->rules.text)),
        &call->arguments, on_reply, call);
}

static void transmit(struct redis_call *call)
{
    struct redis_calls *calls = &call->app->calls;
    call->id = ++calls->last_id;
    call->awaits_reply = call->app->listening && send_command(call);
    if (!call->awaits_reply) {
        redis_call_refuse(call, unreachable);
        return;
    }
    buffer_free(&call->arguments.bytes);
    call->is_sent = true;
    calls->paced_in_flight += call->route == ANSWER_IN_BAND_PACED;
    list_append(call->route == ANSWER_BY_REPLY ? &calls->awaiting_reply : &calls->awaiting_answer,
                &call->link);
}

void *redis_call_new(struct redis_app *app, size_t size, enum redis_script script,
                     enum redis_answer_route route, redis_finished_fn *finished)
{
    struct redis_call *call = xcalloc(1, size);
    *call = (struct redis_call){.app = app, .script = script, .route = route, .finished = finished};
    return call;
}

void redis_call_send(struct redis_call *call)
{
    struct list *waiting = &call->app->calls.paced;
    if (call->route == ANSWER_IN_BAND_PACED && (!list_empty(waiting) || !has_room(call->app)))
        list_append(waiting, &call->link);
    else
        transmit(call);
}

void redis_call_refuse(struct redis_call *call, const char *why)
{
    call->refusal = why;
    list_append(&call->app->calls.refused, &call->link);
    task_defer(&call->app->calls.report_refused);
}

bool redis_calls_are_backed_up(const struct redis_app *app)
{
    return app->session->commands &&
           redis_link_unsent_bytes(app->session->commands) > MAX_UNSENT_BYTES;
}

void redis_call_submit(struct redis_call *call)
{
    if (!redis_app_is_up(call->app)) {
        redis_call_refuse(call, unreachable);
    } else if (redis_calls_are_backed_up(call->app)) {
        redis_call_refuse(call, "Redis is not keeping up");
    } else {
        redis_changes_send_urgent(call->app);
        redis_call_send(call);
    }
}

void redis_calls_take_answer(struct redis_calls *calls, struct slice fields)
{
    uint64_t id = envelope_take_u64(&fields);
    list_for_each(link, &calls->awaiting_answer) {
        struct redis_call *call = container_of(link, struct redis_call, link);
        if (call->id == id) {
            finish(call, NULL, fields);
            return;
        }
    }
}

static void fail_each(struct list *queue, const char *error)
{
    for (struct list *link; (link = list_pop(queue));) {
        struct redis_call *call = container_of(link, struct redis_call, link);
        finish(call, call->refusal ? call->refusal : error, SLICE_NONE);
    }
}

static void report_refused(struct task *task)
{
    /* A caller that tries again at once must not keep the loop from its sockets. */
    struct list refused = LIST_INITIALIZER(refused);
    list_splice(&refused, &container_of(task, struct redis_calls, report_refused)->refused);
    fail_each(&refused, NULL);
}

void redis_calls_fail_all(struct redis_calls *calls, const char *error)
{
    struct list all = LIST_INITIALIZER(all);
    list_splice(&all, &calls->awaiting_reply);
    list_splice(&all, &calls->awaiting_answer);
    list_splice(&all, &calls->paced);
    list_splice(&all, &calls->refused);
    fail_each(&all, error);
}

bool redis_calls_are_idle(const struct redis_calls *calls)
{
    return list_empty(&calls->awaiting_reply) && list_empty(&calls->awaiting_answer) &&
           list_empty(&calls->paced) && list_empty(&calls->refused);
}

void redis_calls_init(struct redis_calls *calls)
{
    list_init(&calls->awaiting_reply);
    list_init(&calls->awaiting_answer);
    list_init(&calls->paced);
    list_init(&calls->refused);
    calls->report_refused.run = report_refused;
}
