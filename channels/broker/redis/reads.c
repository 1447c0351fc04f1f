#include "channels/broker/redis/reads.h"

#include "channels/broker/redis/calls.h"

struct whole_read {
    struct redis_read read;
    struct redis_app *app;
    struct broker_query query;
    unsigned slot;
    uint64_t max_age_ms;
    bool is_stored, is_state, has_more;
    char *error;
    struct buffer entries;
    broker_page_fn *done;
    void *context;
    char channel[];
};

static const char unreachable[] = "Redis is not reachable";

struct redis_chain redis_chain_from(const redisReply *reply, unsigned slot)
{
    return (struct redis_chain){.now = redis_reply_number(reply, 0),
                                .epoch = redis_reply_number(reply, 1),
                                .stored = redis_reply_number(reply, 2),
                                .known_since = redis_reply_number(reply, 3),
                                .slot = slot};
}

void redis_read_finish(struct redis_read *read, uint64_t head)
{
    struct whole_read *whole = container_of(read, struct whole_read, read);
    const struct redis_shard_view *view = redis_view_of(whole->app->app_shards, whole->slot);
    const char *error = whole->error ? whole->error : view ? NULL : unreachable;
    struct broker_page page = {.has_more = whole->has_more};
    struct buffer storage = {0};
    if (!error && whole->is_stored) {
        struct redis_chain *chain = &read->chain;
        struct slice entries = buffer_slice(&whole->entries);
        chain->gaps = view->gaps;
        chain->channel = whole->query.channel;
        chain->max_age = whole->max_age_ms * 1000;
        page.head = head ? head : redis_chain_head(chain, 0);
        if (whole->is_state
                ? !redis_chain_state_page(chain, entries, &storage, &page)
                : !redis_chain_history_page(chain, &whole->query, entries, &storage, &page))
            error = "the history in Redis is damaged";
    }
    list_remove(&read->link);
    whole->done(whole->context, error, error ? NULL : &page);
    buffer_free(&storage);
    buffer_free(&whole->entries);
    free(whole->error);
    free(whole);
}

static void on_released(void *context, const char *error, const redisReply *reply)
{
    (void)error, (void)reply;
    redis_read_finish(context, 0);
}

void redis_read_release(struct redis_read *read)
{
    list_remove(&read->link);
    read->answered = NULL;
    if (read->is_answered)
        redis_op_refuse(container_of(read, struct whole_read, read)->app->calls, NULL, on_released,
                        read);
}

static void conclude(struct whole_read *whole, const char *error)
{
    whole->read.is_answered = true;
    if (error) {
        whole->error = xstrdup(error);
        whole->read.chain = (struct redis_chain){0};
    }
    if (whole->read.answered)
        whole->read.answered(whole->read.owner);
    else
        redis_read_finish(&whole->read, 0);
}

static void on_shard_epoch(void *context, const char *error, const redisReply *reply)
{
    struct whole_read *whole = context;
    const struct redis_shard_view *view = redis_view_of(whole->app->app_shards, whole->slot);
    uint64_t epoch;
    if (reply && view)
        whole->read.chain.has_unnoticed_loss =
            !slice_to_u64(redis_reply_text(reply), &epoch) || epoch != view->gaps->epoch;
    conclude(whole, error);
}

/* On Cluster the shard's record is in another slot, which the read's own script cannot see. */
static void ask_for_shard_epoch(struct whole_read *whole, unsigned home_slot)
{
    struct buffer key = {0};
    redis_calls_add_key(whole->app->calls, home_slot, "app", &key);
    redis_op_send(
        whole->app->calls,
        &(struct redis_op){.slot = home_slot,
                           .words = RESP_WORDS(SLICE("HGET"), buffer_slice(&key), SLICE("epoch")),
                           .done = on_shard_epoch,
                           .context = whole});
    buffer_free(&key);
}

static void on_answer(void *context, const char *error, const redisReply *reply)
{
    struct whole_read *whole = context;
    if (reply) {
        whole->read.chain = redis_chain_from(reply, whole->slot);
        buffer_add(&whole->entries, redis_reply_string(reply, 4));
        whole->has_more = redis_reply_number(reply, 5);
    }
    const struct redis_shard_view *view =
        reply ? redis_view_of(whole->app->app_shards, whole->slot) : NULL;
    if (view && redis_chain_may_hide_loss(&whole->read.chain, whole->query.since))
        ask_for_shard_epoch(whole, view->home_slot);
    else
        conclude(whole, error);
}

struct redis_read *redis_read_start(struct redis_app *app, const struct broker_query *query,
                                    broker_page_fn *done, void *context)
{
    unsigned slot = redis_calls_slot(app->calls, query->channel);
    const struct redis_shard_view *view = redis_view_of(app->app_shards, slot);
    const struct history_rule *rule = view ? redis_rules_match(view->rules, query->channel) : NULL;
    struct whole_read *whole = xmalloc(sizeof *whole + query->channel.len);
    *whole = (struct whole_read){
        .app = app,
        .query = {{whole->channel, query->channel.len}, query->since, query->last, query->limit},
        .slot = slot,
        .max_age_ms = rule ? envelope_bounded(rule->max_age_ms) : 0,
        .is_stored = rule != NULL,
        .is_state = rule && rule->kind == RULE_STATE,
        .done = done,
        .context = context};
    memcpy(whole->channel, query->channel.data, query->channel.len);
    if (!rule) {
        redis_op_refuse(app->calls, view ? NULL : unreachable, on_answer, whole);
        return &whole->read;
    }
    struct buffer form = {0};
    envelope_add_form(&form, BROKER_FROM_BACKEND, rule, SLICE_NONE);
    redis_op_send(app->calls,
                  &(struct redis_op){
                      "events", "read", slot,
                      RESP_WORDS(query->channel, buffer_slice(&form), REDIS_NUMBER(query->since),
                                 REDIS_NUMBER(query->last), REDIS_NUMBER(query->limit),
                                 REDIS_NUMBER(BROKER_PAGE_BYTES), REDIS_NUMBER(view->evicts)),
                      .is_heavy = true, .done = on_answer, .context = whole});
    buffer_free(&form);
    return &whole->read;
}
