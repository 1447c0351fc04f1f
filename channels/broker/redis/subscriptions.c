#include "channels/broker/redis/subscriptions.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/timer.h"
#include "channels/broker/redis/calls.h"
#include "channels/broker/redis/holdings.h"
#include "channels/broker/redis/reads.h"
#include "channels/broker/redis/subscription_state.h"
#include "channels/names/channel_name.h"

enum {
    RETRY_MS = 250,
    MAX_PAUSE_MS = 3000,
    /* Far below the day by which a head outlives its events, and a time id stays good. */
    REFRESH_MS = 60 * 60 * 1000,
    AGED_TIME_ID_MS = 6 * REFRESH_MS,
    REVIEWS_A_TURN = 2000
};

static void review_soon(struct subscription *subscription)
{
    list_remove(&subscription->link);
    list_append(&subscription->all->due, &subscription->link);
    if (!list_linked(&subscription->all->review.link))
        task_defer(&subscription->all->review);
}

void redis_subscription_stop_hearing(struct subscription *subscription)
{
    subscription->view = NULL;
    if (subscription->snapshot)
        subscription->snapshot->subscription = NULL;
    subscription->snapshot = NULL;
    while (!list_empty(&subscription->reads))
        redis_read_release(container_of(subscription->reads.next, struct redis_read, link));
    review_soon(subscription);
}

/* Becoming ready */

static void refuse(struct subscription *subscription, const char *why)
{
    if (subscription->listener->refused)
        subscription->listener->refused(subscription->owner, why);
}

static bool wants_count(const struct subscription *subscription)
{
    return subscription->count && subscription->all->app->options->announce_counts &&
           !channel_is_presence(channel_of(subscription));
}

static bool awaits_members(const struct subscription *subscription)
{
    return subscription->was_ready && subscription->view->is_settling &&
           channel_has_members(channel_of(subscription));
}

/* Clients' channels are paused until the workers' is ready, so that one cannot wait for members. */
static bool is_urgent(const struct subscription *subscription)
{
    return !subscription->is_ready && slice_is(channel_of(subscription), WORKERS_CHANNEL);
}

static void become_ready(struct subscription *subscription, const struct broker_snapshot *snapshot)
{
    bool is_news = !subscription->is_ready || snapshot->head != subscription->head ||
                   channel_has_members(channel_of(subscription));
    subscription->is_ready = subscription->was_ready = true;
    subscription->wants_snapshot = snapshot->may_lack_members;
    subscription->head = snapshot->head;
    /* Their tokens may have come back while nothing was reported. */
    list_for_each(link, &subscription->joining)
        redis_holdings_repeat(&container_of(link, struct member_ref, link)->ref);
    if (is_news)
        subscription->listener->ready(subscription->owner, snapshot);
}

static void on_retry(struct timer *timer)
{
    struct redis_subscriptions *all = container_of(timer, struct redis_subscriptions, retry);
    list_splice(&all->due, &all->failed);
    task_defer(&all->review);
}

static void on_snapshot_failed(struct subscription *subscription, const char *error)
{
    struct redis_subscriptions *all = subscription->all;
    redis_subscription_stop_hearing(subscription);
    list_remove(&subscription->link);
    list_append(&all->failed, &subscription->link);
    if (!timer_running(&all->retry))
        timer_start(&all->retry, RETRY_MS, on_retry);
    if (subscription->is_ready) {
        subscription->is_ready = false;
        subscription->listener->interrupted(subscription->owner);
    }
    if (subscription->listener && strstr(error, "Redis answered"))
        refuse(subscription, error);
}

static void take_snapshot(struct subscription *subscription, const redisReply *reply)
{
    struct redis_chain chain = redis_chain_from(reply, subscription->slot);
    chain.gaps = subscription->view->gaps;
    chain.channel = channel_of(subscription);
    struct broker_snapshot snapshot = {.may_lack_members =
                                           is_urgent(subscription) && awaits_members(subscription)};
    if (subscription->storage)
        snapshot.head = redis_chain_head(&chain, subscription->head);
    subscription->stored = subscription->covered_position = chain.stored;
    subscription->last_gap = redis_gap_between(chain.gaps, chain.slot, chain.channel, 0, chain.now);
    subscription->view_version = 0;
    subscription->covered_version = redis_reply_number(reply, 5);

    const redisReply *list = reply->elements > 6 ? reply->element[6] : NULL;
    snapshot.member_count = list ? list->elements / 2 : 0;
    struct broker_member *members = xcalloc(snapshot.member_count + 1, sizeof *members);
    for (size_t i = 0; i < snapshot.member_count; i++)
        members[i] = (struct broker_member){redis_reply_string(list, 2 * i),
                                            redis_reply_string(list, 2 * i + 1)};
    snapshot.members = members;
    bool missed_count = !subscription->is_ready && redis_reply_number(reply, 4);
    become_ready(subscription, &snapshot);
    free(members);
    if (missed_count && is_live(subscription))
        subscription->listener->count(subscription->owner, redis_reply_number(reply, 4));
    redis_flow_release(subscription);
}

static void on_snapshot(void *context, const char *error, const redisReply *reply)
{
    struct snapshot_call *call = context;
    struct subscription *subscription = call->subscription;
    free(call);
    if (!subscription)
        return;
    subscription->snapshot = NULL;
    if (error)
        on_snapshot_failed(subscription, error);
    else
        take_snapshot(subscription, reply);
}

/* Without a `call`, it only keeps the head alive. */
static void ask_for_snapshot(struct subscription *subscription, const struct history_rule *rule,
                             struct snapshot_call *call)
{
    bool has_aged_id = subscription->head && !subscription->stored &&
                       subscription->head + AGED_TIME_ID_MS * UINT64_C(1000) < clock_wall_us();
    bool has_members = call && channel_has_members(channel_of(subscription));
    struct buffer form = {0};
    envelope_add_form(&form, BROKER_FROM_BACKEND, rule, SLICE_NONE);
    redis_op_send(subscription->all->app->calls,
                  &(struct redis_op){
                      "events", "snapshot", subscription->slot,
                      RESP_WORDS(channel_of(subscription), buffer_slice(&form),
                                 REDIS_NUMBER(!call && has_aged_id ? subscription->head : 0),
                                 REDIS_NUMBER(wants_count(subscription)), REDIS_NUMBER(has_members),
                                 REDIS_NUMBER(subscription->view->evicts)),
                      .is_heavy = has_members, .done = call ? on_snapshot : NULL, .context = call});
    buffer_free(&form);
}

static void advance(struct subscription *subscription);

static void on_sharded_confirmed(struct redis_subscription *source)
{
    advance(container_of(source, struct subscription, sharded));
}

static void on_sharded_lost(struct redis_subscription *source)
{
    redis_subscription_stop_hearing(container_of(source, struct subscription, sharded));
}

static void on_sharded_refused(struct redis_subscription *source, const char *error)
{
    struct subscription *subscription = container_of(source, struct subscription, sharded);
    log_error("Redis refused to subscribe to %.*s: %s", SLICE_ARGS(channel_of(subscription)),
              error);
    refuse(subscription, error);
}

static struct redis_subscription *sharded_of(struct redis_subscription *classic)
{
    return &container_of(classic, struct classic, source)->subscription->sharded;
}

static void on_classic_confirmed(struct redis_subscription *source)
{
    on_sharded_confirmed(sharded_of(source));
}

static void on_classic_lost(struct redis_subscription *source)
{
    on_sharded_lost(sharded_of(source));
}

static void on_classic_refused(struct redis_subscription *source, const char *error)
{
    on_sharded_refused(sharded_of(source), error);
}

static void end_classic(struct subscription *subscription)
{
    if (subscription->classic)
        redis_unlisten(&subscription->classic->source);
    free(subscription->classic);
    subscription->classic = NULL;
}

/* Says whether it is as it should be: on the channel's own shard, unless the channel is stored. */
static bool arrange_classic(struct subscription *subscription, const struct redis_shard *shard,
                            enum storage storage)
{
    static const struct redis_subscription_listener listener = {
        on_classic_confirmed, on_classic_lost, on_classic_refused, redis_flow_on_classic};
    bool is_wanted = !storage && !channel_is_internal(channel_of(subscription));
    const struct redis_shard *place =
        subscription->classic ? redis_subscription_shard(&subscription->classic->source) : NULL;
    if (!is_wanted || (place && place != shard))
        end_classic(subscription);
    if (is_wanted && !subscription->classic) {
        subscription->classic = xcalloc(1, sizeof *subscription->classic);
        subscription->classic->subscription = subscription;
        redis_listen(subscription->all->app->client, &subscription->classic->source, REDIS_CLASSIC,
                     redis_name_of(subscription), &listener);
    }
    return !is_wanted || place == shard;
}

static enum storage storage_of(const struct history_rule *rule)
{
    return !rule ? NOT_STORED : rule->kind == RULE_STATE ? IN_STATE : IN_HISTORY;
}

static void end_pause(struct timer *timer)
{
    struct redis_subscriptions *all =
        container_of(timer, struct redis_subscriptions, longest_pause);
    timer_stop(timer);
    list_for_each(link, &all->paused) {
        container_of(link, struct subscription, link)->is_returning = false;
        review_soon(container_of(link, struct subscription, link));
    }
}

/* While the workers' own shard is down, a pause must not delay new subscriptions on the others. */
static bool is_catching_up(const struct redis_app *app)
{
    const struct redis_subscriptions *all = app->subscriptions;
    const struct subscription *workers =
        all->is_paused ? subscription_of(table_find(&all->table, SLICE(WORKERS_CHANNEL))) : NULL;
    return workers && redis_view_of(app->app_shards, workers->slot);
}

void redis_pause(struct broker *broker, bool is_paused)
{
    struct redis_subscriptions *all = redis_app_of(broker)->subscriptions;
    bool was_paused = all->is_paused;
    all->is_paused = is_paused;
    if (!is_paused)
        end_pause(&all->longest_pause);
    else if (timer_running(&all->longest_pause) && was_paused)
        timer_start(&all->longest_pause, MAX_PAUSE_MS, end_pause);
}

static bool waits_for_pause(struct subscription *subscription)
{
    struct redis_subscriptions *all = subscription->all;
    subscription->is_returning &= all->is_paused && !channel_is_internal(channel_of(subscription));
    if (subscription->is_returning) {
        list_append(&all->paused, &subscription->link);
        if (!timer_running(&all->longest_pause))
            timer_start(&all->longest_pause, MAX_PAUSE_MS, end_pause);
    }
    return subscription->is_returning;
}

/* Takes the subscription as far towards ready as it can go. */
static void advance(struct subscription *subscription)
{
    struct slice channel = channel_of(subscription);
    const struct redis_shard_view *view =
        redis_view_of(subscription->all->app->app_shards, subscription->slot);
    const struct history_rule *rule = view ? redis_rules_match(view->rules, channel) : NULL;
    bool hears = view && arrange_classic(subscription, view->shard, storage_of(rule)) &&
                 redis_subscription_shard(&subscription->sharded) == view->shard;
    if (subscription->view &&
        (!hears || subscription->view != view || subscription->storage != storage_of(rule)))
        redis_subscription_stop_hearing(subscription);
    list_remove(&subscription->link);
    if (!subscription->view) {
        redis_flow_drop_held(subscription);
        if (subscription->is_ready) {
            subscription->is_ready = false;
            review_soon(subscription);
            subscription->listener->interrupted(subscription->owner);
            return;
        }
        subscription->is_returning |= !view;
        if (!hears || waits_for_pause(subscription))
            return;
        subscription->view = view;
        subscription->storage = (uint8_t)storage_of(rule);
        subscription->wants_snapshot = true;
    }

    if (subscription->is_ready && subscription->listener->limits_changed)
        subscription->listener->limits_changed(subscription->owner);
    if (subscription->wants_refresh && rule)
        ask_for_snapshot(subscription, rule, NULL);
    subscription->wants_refresh = false;
    bool has_members = channel_has_members(channel);
    if (!subscription->wants_snapshot || subscription->snapshot ||
        (awaits_members(subscription) && !is_urgent(subscription))) {
        redis_flow_release(subscription);
    } else if (rule || has_members || wants_count(subscription)) {
        subscription->snapshot = xmalloc(sizeof *subscription->snapshot);
        subscription->snapshot->subscription = subscription;
        ask_for_snapshot(subscription, rule, subscription->snapshot);
    } else {
        become_ready(subscription, &(struct broker_snapshot){0});
    }
}

static void review(struct task *task)
{
    struct redis_subscriptions *all = container_of(task, struct redis_subscriptions, review);
    for (size_t i = 0; i < REVIEWS_A_TURN && !list_empty(&all->due); i++)
        advance(container_of(all->due.next, struct subscription, link));
    if (!list_empty(&all->due))
        task_yield(task);
}

void redis_subscriptions_review(struct redis_app *app, const struct redis_shard_view *view)
{
    table_for_each(entry, &app->subscriptions->table)
        if (!subscription_of(entry)->view || subscription_of(entry)->view == view)
            review_soon(subscription_of(entry));
}

void redis_subscriptions_renew(struct redis_app *app, const struct redis_shard_view *view)
{
    table_for_each(entry, &app->subscriptions->table) {
        struct subscription *subscription = subscription_of(entry);
        if (subscription->view != view)
            continue;
        if (subscription->snapshot)
            redis_subscription_stop_hearing(subscription);
        subscription->wants_snapshot = true;
        review_soon(subscription);
    }
}

void redis_subscriptions_interrupt(struct redis_app *app, const struct redis_shard_view *view)
{
    table_for_each(entry, &app->subscriptions->table)
        if (subscription_of(entry)->view == view)
            redis_subscription_stop_hearing(subscription_of(entry));
}

void redis_subscriptions_missed_publish(struct redis_app *app, const struct redis_shard *shard)
{
    table_for_each(entry, &app->subscriptions->table) {
        struct subscription *subscription = subscription_of(entry);
        if (subscription->classic && subscription->view && subscription->view->shard == shard)
            redis_subscription_stop_hearing(subscription);
    }
}

void redis_subscriptions_refuse(struct redis_app *app, struct slice channel, const char *why)
{
    struct subscription *subscription =
        subscription_of(table_find(&app->subscriptions->table, channel));
    if (subscription)
        refuse(subscription, why);
}

static void on_refresh(struct timer *timer)
{
    struct redis_subscriptions *all = container_of(timer, struct redis_subscriptions, refresh);
    timer_start(timer, REFRESH_MS, on_refresh);
    table_for_each(entry, &all->table) {
        if (subscription_of(entry)->storage) {
            subscription_of(entry)->wants_refresh = true;
            review_soon(subscription_of(entry));
        }
    }
}

/* The broker's calls */

struct broker_subscription *redis_subscribe(struct broker *broker, struct slice channel,
                                            const struct broker_listener *listener, void *owner)
{
    static const struct redis_subscription_listener sharded = {
        on_sharded_confirmed, on_sharded_lost, on_sharded_refused, redis_flow_on_sharded};
    struct redis_app *app = redis_app_of(broker);
    size_t prefix_len = strlen(app->options->prefix);
    struct subscription *subscription =
        xcalloc(1, sizeof *subscription + prefix_len + channel.len + 1);
    memcpy(subscription->name, app->options->prefix, prefix_len);
    memcpy(subscription->name + prefix_len, channel.data, channel.len);
    subscription->all = app->subscriptions;
    subscription->listener = listener;
    subscription->owner = owner;
    subscription->slot = (uint16_t)redis_slot(redis_name_of(subscription));
    list_init(&subscription->joining);
    list_init(&subscription->reads);
    table_add(&app->subscriptions->table, &subscription->entry,
              (struct slice){subscription->name + prefix_len, channel.len});
    redis_listen(app->client, &subscription->sharded, REDIS_SHARDED, redis_name_of(subscription),
                 &sharded);
    const struct redis_shard_view *view = redis_view_of(app->app_shards, subscription->slot);
    subscription->is_returning = !view || is_catching_up(app);
    if (view)
        arrange_classic(subscription, view->shard,
                        storage_of(redis_rules_match(view->rules, channel)));
    return (struct broker_subscription *)subscription;
}

static void free_ended(struct task *task)
{
    struct redis_subscriptions *all = container_of(task, struct redis_subscriptions, free_ended);
    for (struct list *link; (link = list_pop(&all->ended));) {
        redis_flow_drop_held(container_of(link, struct subscription, link));
        free(container_of(link, struct subscription, link));
    }
}

/* It may be in the middle of a report, so it is freed later. */
void redis_unsubscribe(struct broker *broker, struct broker_subscription *handle)
{
    struct subscription *subscription = (struct subscription *)handle;
    struct redis_subscriptions *all = subscription->all;
    redis_set_count(broker, handle, 0);
    redis_subscription_stop_hearing(subscription);
    end_classic(subscription);
    redis_unlisten(&subscription->sharded);
    while (list_pop(&subscription->joining))
        ;
    subscription->listener = NULL;
    table_remove(&all->table, &subscription->entry);
    list_remove(&subscription->link);
    list_append(&all->ended, &subscription->link);
    task_defer(&all->free_ended);
}

void redis_set_count(struct broker *broker, struct broker_subscription *handle,
                     uint64_t subscribers)
{
    struct subscription *subscription = (struct subscription *)handle;
    redis_holdings_set_count(redis_app_of(broker)->holdings, &subscription->count,
                             channel_of(subscription), subscribers);
}

struct broker_member_ref *redis_join(struct broker *broker, struct broker_subscription *handle,
                                     const struct broker_member *member, void *ref_owner)
{
    struct subscription *subscription = (struct subscription *)handle;
    struct member_ref *ref = xcalloc(1, sizeof *ref);
    ref->owner = ref_owner;
    list_append(&subscription->joining, &ref->link);
    redis_holdings_join(redis_app_of(broker)->holdings, &ref->ref, channel_of(subscription),
                        member);
    return (struct broker_member_ref *)ref;
}

void redis_leave(struct broker *broker, struct broker_member_ref *handle)
{
    (void)broker;
    struct member_ref *ref = (struct member_ref *)handle;
    list_remove(&ref->link);
    redis_holdings_leave(&ref->ref);
    free(ref);
}

struct redis_subscriptions *redis_subscriptions_new(struct redis_app *app)
{
    struct redis_subscriptions *all = xmalloc(sizeof *all);
    *all = (struct redis_subscriptions){
        .app = app, .review.run = review, .free_ended.run = free_ended};
    list_init(&all->due);
    list_init(&all->failed);
    list_init(&all->paused);
    list_init(&all->ended);
    timer_start(&all->refresh, REFRESH_MS, on_refresh);
    return all;
}

void redis_subscriptions_free(struct redis_subscriptions *all)
{
    free_ended(&all->free_ended);
    task_cancel(&all->free_ended);
    task_cancel(&all->review);
    timer_stop(&all->retry);
    timer_stop(&all->refresh);
    timer_stop(&all->longest_pause);
    free(all);
}
