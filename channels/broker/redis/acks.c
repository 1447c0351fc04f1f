#include "channels/broker/redis/acks.h"

#include "channels/broker/redis/app_shard.h"
#include "channels/broker/redis/calls.h"

struct receipt_call {
    broker_receipt_fn *done;
    void *context;
};

static void on_receipt(void *context, const char *error, const redisReply *reply)
{
    struct receipt_call call = *(struct receipt_call *)context;
    free(context);
    struct broker_receipt receipt = {0};
    if (reply && reply->elements)
        receipt =
            (struct broker_receipt){redis_reply_number(reply, 0), redis_reply_number(reply, 1)};
    else if (reply)
        receipt.position = (uint64_t)reply->integer;
    call.done(call.context, error, error ? NULL : &receipt);
}

/* Fills in the op's slot and callback. NULL if the channel's shard is down, or it keeps no acks;
 * the call has then been answered. */
static const struct redis_shard_view *prepare(struct redis_app *app, struct slice channel,
                                              struct receipt_call call, struct redis_op *op)
{
    op->slot = redis_calls_slot(app->calls, channel);
    op->done = on_receipt;
    op->context = memcpy(xmalloc(sizeof call), &call, sizeof call);
    const struct redis_shard_view *view = redis_view_of(app->app_shards, op->slot);
    if (view && redis_rules_match_acks(view->rules, channel) &&
        redis_rules_match(view->rules, channel))
        return view;
    redis_op_refuse(app->calls, view ? NULL : "Redis is not reachable", op->done, op->context);
    return NULL;
}

void redis_ack(struct broker *broker, struct slice channel, struct slice user_id, uint64_t position,
               broker_receipt_fn *done, void *context)
{
    struct redis_app *app = redis_app_of(broker);
    struct redis_op op = {"receipts", "ack", .makes_transitions = true};
    const struct redis_shard_view *view =
        prepare(app, channel, (struct receipt_call){done, context}, &op);
    if (!view)
        return;
    struct resp_decimal id = resp_decimal(position);
    bool is_gap = redis_gap_between(view->gaps, op.slot, channel, position - 1, position);
    const struct slice words[] = {channel, user_id, slice_of(id.text),
                                  is_gap ? SLICE("1") : SLICE("0")};
    op.words = words;
    op.count = ARRAY_LEN(words);
    redis_op_send(app->calls, &op);
}

void redis_read_ack(struct broker *broker, struct slice channel, struct slice user_id,
                    broker_receipt_fn *done, void *context)
{
    struct redis_app *app = redis_app_of(broker);
    struct redis_op op = {.module = "events", .name = "read_ack"};
    const struct redis_shard_view *view =
        prepare(app, channel, (struct receipt_call){done, context}, &op);
    if (!view)
        return;
    struct buffer form = {0};
    envelope_add_form(&form, BROKER_FROM_BACKEND, redis_rules_match(view->rules, channel),
                      SLICE_NONE);
    const struct slice words[] = {channel, user_id, buffer_slice(&form)};
    op.words = words;
    op.count = ARRAY_LEN(words);
    redis_op_send(app->calls, &op);
    buffer_free(&form);
}
