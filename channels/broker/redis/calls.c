#include "channels/broker/redis/calls.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/loop.h"
#include "base/metrics.h"
#include "channels/broker/redis/app_shard.h"
#include "channels/broker/redis/library.h"

enum {
    /* Redis serves nobody else during a call. */
    MAX_CALL_WEIGHT = 256,
    HEAVY_WEIGHT = 8,
    MAX_CALL_BYTES = 256 * 1024
};

struct callback {
    redis_done_fn *done;
    void *context;
};

struct call {
    struct table_entry entry; /* while it gathers operations */
    struct list link;         /* from then on */
    struct redis_calls *calls;
    unsigned group, slot, weight;
    uint64_t number;
    struct resp_arguments arguments;
    struct buffer callbacks;
    const char *refusal;
    struct redis_shard *shard;
    bool is_plain, makes_transitions, needs_script;
};

struct redis_calls {
    struct redis_app *app;
    redis_transitions_fn *transitions;
    const struct redis_script *script;
    char function[32]; /* see lua/store.lua */
    struct table gathering;
    struct list sent, refused, reporting;
    struct list unsettled; /* their transitions may be waiting in the outbox */
    struct task turn_end;
    uint64_t incarnation, last_number;
    struct buffer name;
    bool is_closing;
};

uint64_t redis_reply_number(const redisReply *array, size_t index)
{
    return index < array->elements ? (uint64_t)array->element[index]->integer : 0;
}

struct slice redis_reply_string(const redisReply *array, size_t index)
{
    return index < array->elements ? redis_reply_text(array->element[index]) : SLICE_NONE;
}

unsigned redis_calls_slot(struct redis_calls *calls, struct slice name)
{
    calls->name.len = 0;
    buffer_add_text(&calls->name, calls->app->options->prefix);
    buffer_add(&calls->name, name);
    return redis_slot(buffer_slice(&calls->name));
}

unsigned redis_calls_group(const struct redis_calls *calls, unsigned slot)
{
    return redis_shards_are_cluster(calls->app->shards) ? slot : 0;
}

void redis_calls_add_key(const struct redis_calls *calls, unsigned slot, const char *name,
                         struct buffer *out)
{
    buffer_add_text(out, calls->app->options->prefix);
    buffer_add_char(out, '!');
    if (redis_shards_are_cluster(calls->app->shards))
        buffer_printf(out, "{%s}", redis_slot_tag(slot));
    buffer_add_text(out, name);
}

static struct call *call_of(struct list *link)
{
    return container_of(link, struct call, link);
}

static struct callback *callbacks_of(const struct call *call, size_t *count)
{
    *count = call->callbacks.len / sizeof(struct callback);
    return (void *)call->callbacks.data;
}

static void free_call(struct call *call)
{
    list_remove(&call->link);
    buffer_free(&call->arguments.bytes);
    buffer_free(&call->callbacks);
    free(call);
}

static void count_refusal(const char *text)
{
    struct slice rest = slice_of(text);
    struct slice code = slice_split(&rest, ' ');
    metric_add(METRIC_REDIS_REFUSALS, slice_is(code, "OOM") || slice_is(code, "MISCONF") ||
                                          slice_is(code, "NOREPLICAS") || slice_is(code, "BUSY"));
}

static void answer(const struct callback *callback, const char *error, const redisReply *reply)
{
    struct error refusal;
    if (reply && reply->type == REDIS_REPLY_ERROR) {
        count_refusal(reply->str);
        error_set(&refusal, "Redis answered: %s", reply->str);
        error = refusal.text;
    }
    if (callback->done)
        callback->done(callback->context, error, error ? NULL : reply);
}

static void send_outbox_op(struct redis_calls *calls, const char *name, const struct call *call,
                           redis_done_fn *done, void *context)
{
    redis_op_send(calls, &(struct redis_op){"transitions", name, call->slot,
                                            RESP_WORDS(REDIS_NUMBER(call->number)),
                                            .makes_transitions = done != NULL, .done = done,
                                            .context = context});
}

static void transmit(struct call *call);

static void on_replied(void *context, const struct redis_result *result)
{
    struct call *call = context;
    struct redis_calls *calls = call->calls;
    const redisReply *reply = result->error ? NULL : result->reply;
    if (!call->needs_script && !call->is_plain && !calls->is_closing && result->error &&
        result->reply && strstr(result->error, "Function not found")) {
        call->needs_script = true;
        list_remove(&call->link);
        transmit(call);
        return;
    }
    if (result->error && result->reply)
        count_refusal(result->reply->str);
    size_t count;
    const struct callback *callbacks = callbacks_of(call, &count);
    for (size_t i = 0; i < count; i++) {
        if (!reply || call->is_plain)
            answer(&callbacks[i], result->error, reply);
        else if (i < reply->elements)
            answer(&callbacks[i], NULL, reply->element[i]);
        else
            answer(&callbacks[i], "Redis's reply is incomplete", NULL);
    }

    if (reply && !call->is_plain && reply->elements > count) {
        calls->transitions(calls->app, call->slot, redis_reply_number(reply, count + 1),
                           redis_reply_string(reply, count));
        send_outbox_op(calls, "acknowledge", call, NULL, NULL);
    } else if (result->outcome == REDIS_UNKNOWN && call->makes_transitions) {
        buffer_free(&call->callbacks);
        list_remove(&call->link);
        list_append(&calls->unsettled, &call->link);
        return;
    }
    free_call(call);
}

static void on_recovered(void *context, const char *error, const redisReply *reply)
{
    (void)reply;
    struct call *call = context;
    if (error)
        list_append(&call->calls->unsettled, &call->link);
    else
        free_call(call);
}

void redis_calls_recover(struct redis_calls *calls)
{
    list_for_each(link, &calls->unsettled) {
        if (redis_shard_of(calls->app->shards, call_of(link)->slot)) {
            list_remove(link);
            send_outbox_op(calls, "recover", call_of(link), on_recovered, call_of(link));
        }
    }
}

/* A slot's calls all name one key, so that a redirection cannot reorder them unnoticed. */
static struct slice key_for_order(unsigned slot)
{
    return slice_of(redis_slot_tag(slot));
}

static void transmit(struct call *call)
{
    struct redis_calls *calls = call->calls;
    const struct redis_app *app = calls->app;
    const struct broker_options *options = app->options;
    struct buffer key = {0};
    redis_calls_add_key(calls, call->slot, "slot", &key);
    size_t record_len = key.len;
    buffer_add_text(&key, "-absent");
    char reporting[64];
    snprintf(reporting, sizeof reporting, "%d %d %" PRIu64 " %" PRIu64, options->transition != NULL,
             options->announce_counts, options->transition ? options->leave_grace_ms : 0,
             options->transition ? options->offline_grace_ms : 0);
    call->number = ++calls->last_number;
    call->makes_transitions &= options->transition != NULL;
    list_append(&calls->sent, &call->link);

    struct slice record = {key.data, record_len};
    const struct redis_shard_view *view = redis_view_of(app->app_shards, call->slot);
    call->needs_script |= !view || !view->has_function;
    struct redis_request request = {
        NULL,
        RESP_WORDS(SLICE("FCALL"), slice_of(calls->function), SLICE("2"), record,
                   buffer_slice(&key), slice_of(options->prefix), slice_of(app->worker),
                   REDIS_NUMBER(calls->incarnation), REDIS_NUMBER(call->number),
                   slice_of(reporting)),
        .more = &call->arguments, .key = key_for_order(call->slot), .shard = call->shard};
    if (call->needs_script) {
        request.script = calls->script;
        request.words += 2;
        request.count -= 2;
    }
    redis_call(app->client, &request, on_replied, call);
    if (call->needs_script)
        buffer_free(&call->arguments.bytes);
    buffer_free(&key);
}

static struct call *find_gathering(const struct redis_calls *calls, unsigned slot)
{
    unsigned group = redis_calls_group(calls, slot);
    struct table_entry *entry =
        table_find(&calls->gathering, (struct slice){(const char *)&group, sizeof group});
    return entry ? container_of(entry, struct call, entry) : NULL;
}

bool redis_calls_are_gathering(const struct redis_calls *calls, unsigned slot)
{
    return find_gathering(calls, slot) != NULL;
}

static void stop_gathering(struct call *call)
{
    table_remove(&call->calls->gathering, &call->entry);
    transmit(call);
}

void redis_calls_flush(struct redis_calls *calls)
{
    table_for_each(entry, &calls->gathering)
        stop_gathering(container_of(entry, struct call, entry));
}

static void report_refused(struct redis_calls *calls)
{
    /* A caller that tries again at once must not keep the loop from its sockets. */
    list_splice(&calls->reporting, &calls->refused);
    for (struct list *link; (link = list_pop(&calls->reporting));) {
        size_t count;
        answer(callbacks_of(call_of(link), &count), call_of(link)->refusal, NULL);
        free_call(call_of(link));
    }
}

static void on_turn_end(struct task *task)
{
    struct redis_calls *calls = container_of(task, struct redis_calls, turn_end);
    redis_calls_flush(calls);
    report_refused(calls);
}

static struct call *new_call(struct redis_calls *calls, unsigned slot)
{
    struct call *call = xmalloc(sizeof *call);
    *call = (struct call){.calls = calls, .slot = slot, .group = redis_calls_group(calls, slot)};
    return call;
}

static void add_callback(struct call *call, redis_done_fn *done, void *context)
{
    struct callback callback = {done, context};
    buffer_add(&call->callbacks, (struct slice){(const char *)&callback, sizeof callback});
}

void redis_op_refuse(struct redis_calls *calls, const char *why, redis_done_fn *done, void *context)
{
    struct call *call = new_call(calls, 0);
    call->refusal = why;
    add_callback(call, done, context);
    list_append(&calls->refused, &call->link);
    task_defer(&calls->turn_end);
}

static void send_plain(struct redis_calls *calls, const struct redis_op *op)
{
    struct call *call = find_gathering(calls, op->slot);
    if (call)
        stop_gathering(call);
    call = new_call(calls, op->slot);
    call->is_plain = true;
    add_callback(call, op->done, op->context);
    list_append(&calls->sent, &call->link);
    struct redis_request request = {
        .words = op->words, .count = op->count, .key = key_for_order(op->slot), .shard = op->shard};
    redis_call(calls->app->client, &request, on_replied, call);
}

void redis_op_send(struct redis_calls *calls, const struct redis_op *op)
{
    if (calls->is_closing) {
        redis_op_refuse(calls, "the broker was closed", op->done, op->context);
        return;
    }
    if (!op->module) {
        send_plain(calls, op);
        return;
    }
    struct call *call = op->shard ? new_call(calls, op->slot) : find_gathering(calls, op->slot);
    if (!call) {
        call = new_call(calls, op->slot);
        table_add(&calls->gathering, &call->entry,
                  (struct slice){(const char *)&call->group, sizeof call->group});
        task_defer(&calls->turn_end);
    }
    struct resp_arguments *arguments = &call->arguments;
    resp_add(arguments, slice_of(op->module));
    resp_add(arguments, slice_of(op->name));
    resp_add_u64(arguments, op->count + (op->more ? op->more->count : 0));
    for (size_t i = 0; i < op->count; i++)
        resp_add(arguments, op->words[i]);
    if (op->more) {
        buffer_add(&arguments->bytes, buffer_slice(&op->more->bytes));
        arguments->count += op->more->count;
    }
    add_callback(call, op->done, op->context);
    call->makes_transitions |= op->makes_transitions;
    call->weight += op->is_heavy ? HEAVY_WEIGHT : 1;

    call->needs_script |= !op->only_stores;
    call->shard = op->shard;

    if (op->shard)
        transmit(call);
    else if (call->weight >= MAX_CALL_WEIGHT || arguments->bytes.len >= MAX_CALL_BYTES)
        stop_gathering(call);
}

static void forget_in(const struct call *call, const void *context)
{
    size_t count;
    struct callback *callbacks = callbacks_of(call, &count);
    for (size_t i = 0; i < count; i++)
        if (callbacks[i].context == context)
            callbacks[i].done = NULL;
}

void redis_calls_forget(struct redis_calls *calls, const void *context)
{
    table_for_each(entry, &calls->gathering)
        forget_in(container_of(entry, struct call, entry), context);
    list_for_each(link, &calls->sent)
        forget_in(call_of(link), context);
    list_for_each(link, &calls->reporting)
        forget_in(call_of(link), context);
    list_for_each(link, &calls->refused)
        forget_in(call_of(link), context);
}

bool redis_calls_are_idle(const struct redis_calls *calls)
{
    return !calls->gathering.first && list_empty(&calls->sent) && list_empty(&calls->refused);
}

uint64_t redis_calls_reincarnate(struct redis_calls *calls)
{
    return ++calls->incarnation;
}

struct redis_calls *redis_calls_new(struct redis_app *app, redis_transitions_fn *transitions)
{
    struct redis_calls *calls = xmalloc(sizeof *calls);
    struct buffer source = {0};
    redis_script_source(&source);
    *calls = (struct redis_calls){.app = app,
                                  .transitions = transitions,
                                  .script = redis_script_of(app->shards, buffer_slice(&source)),
                                  .turn_end.run = on_turn_end};
    buffer_free(&source);
    snprintf(calls->function, sizeof calls->function, "crier_store_%d", REDIS_LIBRARY_REVISION);
    list_init(&calls->sent);
    list_init(&calls->refused);
    list_init(&calls->reporting);
    list_init(&calls->unsettled);
    return calls;
}

void redis_calls_free(struct redis_calls *calls)
{
    redis_calls_flush(calls);
    calls->is_closing = true;
    redis_client_free(calls->app->client);
    while (!list_empty(&calls->refused))
        report_refused(calls);
    list_for_each(link, &calls->unsettled)
        free_call(call_of(link));
    task_cancel(&calls->turn_end);
    buffer_free(&calls->name);
    free(calls);
}
