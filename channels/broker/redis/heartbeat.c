#include "channels/broker/redis/heartbeat.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/metrics.h"
#include "channels/broker/redis/calls.h"
#include "channels/broker/redis/migration.h"
#include "channels/broker/redis/reaper.h"

enum {
    BEATS_PER_LEASE = 20,
    /* A dead recorder and a flush are noticed this soon. */
    LONGEST_INTERVAL_MS = 500,
    /* A standby takes over from a silent recorder. If that was only slow, no harm is done. */
    LONGEST_SILENCE_MS = 2000,
    /* Longer than any worker takes to come back to a Redis that has restarted. */
    LONGEST_SETTLE_MS = 2000
};

/* The result of lua/heartbeat.lua. While Redis refuses all writes, it ends after the state. */
enum report_item {
    REPORT_REFUSAL,
    REPORT_STATE,
    REPORT_CLOCK,
    REPORT_EPOCH,
    REPORT_HAD_LEASE,
    REPORT_WORKERS,
    REPORT_ROLE,
    REPORT_IS_RECORDED,
    REPORT_LOSS_IS_MARKED,
    REPORT_REAP,
    REPORT_LIVE_WORKERS,
    REPORT_NOW,
    REPORT_FIRST_TICK
};

static uint64_t lease_fraction(const struct app_shard *shard, uint64_t divisor, uint64_t longest_ms)
{
    uint64_t ms = redis_shards_options(shard->all->app->shards)->lease_ms / divisor;
    return ms < longest_ms ? ms : longest_ms;
}

static uint64_t take_number(struct slice *lines)
{
    uint64_t number;
    return slice_to_u64(slice_split(lines, '\n'), &number) ? number : 0;
}

/* A node that is ready has its rules in force, for backends too, and a recorder to count on. */
static void try_going_up(struct app_shard *shard)
{
    struct redis_app_shards *all = shard->all;
    if (shard->is_up || !shard->has_beaten ||
        shard->server_user.checked_version != shard->server_user.version ||
        !(shard->is_read_only ||
          (shard->is_recorded && redis_rules_include(shard->view.rules, all->app->own_rules))))
        return;
    shard->is_up = true;
    shard->view.awaits_recorder = shard->is_read_only;
    redis_app_shards_count_up(all);
    redis_calls_reincarnate(all->app->calls);
    all->listener->restore(all->app, &shard->view);
    all->listener->changed(all->app, &shard->view);
}

static void go_down(struct app_shard *shard)
{
    if (shard->is_up)
        shard->all->listener->down(shard->all->app, &shard->view);
    shard->is_up = shard->has_beaten = false;
    redis_app_shards_count_up(shard->all);
}

void redis_heartbeat_soon(void *context)
{
    struct app_shard *shard = context;
    task_defer(&shard->beat);
}

static void replace_rules(struct redis_rules **rules, struct slice text)
{
    redis_rules_free(*rules);
    *rules = redis_rules_parse(text);
}

static void adopt_state(struct app_shard *shard, struct slice lines)
{
    struct redis_app_shards *all = shard->all;
    uint64_t version = take_number(&lines);
    if (version <= shard->view.version && shard->view.rules)
        return;
    shard->view.version = version;
    shard->memory->gaps.epoch = take_number(&lines);
    if (shard->memory->gaps.epoch != shard->memory->epoch)
        redis_heartbeat_soon(shard);
    uint64_t rules_changed_at = take_number(&lines);
    shard->memory->gaps.lost_at = take_number(&lines);
    redis_gaps_parse(&shard->memory->gaps, slice_split(&lines, '\n'));

    struct slice rules = slice_split(&lines, '\n');
    rules = rules.len ? rules : slice_of(all->app->own_rules);
    if (!shard->view.rules || !slice_is(rules, redis_rules_text(shard->view.rules))) {
        if (!slice_is(rules, redis_rules_text(all->last_rules)))
            log_info("the running nodes' rules under %s are now %.*s", all->app->options->prefix,
                     SLICE_ARGS(rules));
        replace_rules(&shard->view.rules, rules);
        replace_rules(&all->last_rules, rules);
        all->knows_rules = true;
        shard->server_user.rules = redis_rules_text(shard->view.rules);
        shard->server_user.version = version + 1;
        shard->view.has_function = false;
        redis_server_check_soon(shard->server);
    }
    shard->memory->gaps.are_rollbacks = !redis_rules_are_recorded(shard->view.rules);
    replace_rules(&shard->proposed, lines);
    redis_recorder_follow(shard->recorder, shard->view.rules, shard->proposed, rules_changed_at);
    if (shard->is_up)
        all->listener->changed(all->app, &shard->view);
    try_going_up(shard);
}

static void on_reaped(void *context, const char *error)
{
    struct app_shard *shard = context;
    if (error) {
        log_error("cannot remove a dead worker's members under %s: %s",
                  shard->all->app->options->prefix, error);
    } else {
        shard->reaped = shard->reaping;
        shard->stale_incarnation = shard->reaping ? shard->stale_incarnation : 0;
        redis_heartbeat_soon(shard);
    }
    redis_reaper_free(shard->reaper);
    shard->reaper = NULL;
}

static void start_reaping(struct app_shard *shard, const redisReply *report)
{
    uint64_t job = redis_reply_number(report, REPORT_REAP);
    if (shard->reaper || shard->reaped || !shard->is_up || !(job || shard->stale_incarnation))
        return;
    struct redis_reaping reaping = {.below_incarnation = shard->stale_incarnation};
    if (job)
        reaping = (struct redis_reaping){redis_reply_string(report, REPORT_LIVE_WORKERS),
                                         redis_reply_number(report, REPORT_NOW), 0};
    shard->reaping = job;
    shard->reaper =
        redis_reaper_new(shard->all->app, shard->view.shard, &reaping, on_reaped, shard);
}

static void on_settled(struct timer *timer)
{
    struct app_shard *shard = container_of(timer, struct app_shard, settle);
    shard->view.is_settling = false;
    if (shard->is_up)
        shard->all->listener->changed(shard->all->app, &shard->view);
}

static void restore_if_lost(struct app_shard *shard, const redisReply *report)
{
    struct redis_app_shards *all = shard->all;
    struct memory *memory = shard->memory;
    uint64_t epoch = redis_reply_number(report, REPORT_EPOCH);
    /* This beat began the epoch, perhaps on a new master. */
    if (epoch >= redis_reply_number(report, REPORT_NOW))
        redis_server_reload_soon(shard->server);
    bool lost_data = memory->epoch && memory->epoch != epoch;
    if (lost_data) {
        log_warn("Redis may have lost data under %s; restoring rules, members and counts",
                 all->app->options->prefix);
        redis_recorder_forget(shard->recorder);
        redis_reaper_free(shard->reaper);
        shard->reaper = NULL;
        shard->stale_incarnation = redis_calls_reincarnate(all->app->calls);
        shard->view.is_settling = memory->workers > 1;
        timer_start(&shard->settle, lease_fraction(shard, 1, LONGEST_SETTLE_MS), on_settled);
    }
    if (shard->is_up && (lost_data || !redis_reply_number(report, REPORT_HAD_LEASE)))
        all->listener->restore(all->app, &shard->view);
    if (shard->is_up && lost_data)
        all->listener->lost_data(all->app, &shard->view);
    memory->epoch = epoch;
    memory->clock = redis_reply_number(report, REPORT_CLOCK);
    memory->workers = redis_reply_number(report, REPORT_WORKERS);
}

static void take_report(struct app_shard *shard, const redisReply *report)
{
    shard->is_read_only = report->elements <= REPORT_CLOCK;
    if (!shard->is_read_only)
        restore_if_lost(shard, report);
    if (redis_reply_string(report, REPORT_STATE).len)
        adopt_state(shard, redis_reply_string(report, REPORT_STATE));
    shard->has_beaten = shard->view.rules != NULL;
    if (shard->is_read_only) {
        redis_recorder_take_refusal(shard->recorder);
        try_going_up(shard);
        return;
    }
    shard->noted_bus_breaks = shard->sent_bus_breaks;
    struct slice role = redis_reply_string(report, REPORT_ROLE);
    redis_recorder_take_role(shard->recorder,
                             slice_is(role, "recorder")  ? ROLE_RECORDER
                             : slice_is(role, "standby") ? ROLE_STANDBY
                                                         : ROLE_NONE,
                             redis_reply_number(report, REPORT_FIRST_TICK),
                             redis_reply_number(report, REPORT_LOSS_IS_MARKED));
    shard->is_recorded = redis_reply_number(report, REPORT_IS_RECORDED);
    shard->view.awaits_recorder &= !shard->is_recorded;
    try_going_up(shard);
    redis_calls_recover(shard->all->app->calls);
    start_reaping(shard, report);
}

static void on_timer(struct timer *timer)
{
    redis_heartbeat_soon(container_of(timer, struct app_shard, timer));
}

static void note_trouble(struct app_shard *shard, const char *trouble)
{
    if (*trouble && strcmp(trouble, shard->logged_error.text) != 0)
        log_error("cannot write under %s: %s", shard->all->app->options->prefix, trouble);
    error_set(&shard->logged_error, "%s", trouble);
    if (strstr(trouble, "LAYOUT"))
        go_down(shard);
    else if (strstr(trouble, "READONLY"))
        redis_shard_reset(shard->view.shard, trouble);
}

static void on_migrated(void *owner, const char *error)
{
    struct app_shard *shard = owner;
    redis_migration_free(shard->migration);
    shard->migration = NULL;
    if (error)
        note_trouble(shard, error);
    else
        redis_heartbeat_soon(shard);
}

static void on_report(void *context, const char *error, const redisReply *report)
{
    struct app_shard *shard = context;
    shard->is_beating = false;
    shard->has_left = shard->sent_phase == PHASE_LEAVING;
    timer_start(&shard->timer, lease_fraction(shard, BEATS_PER_LEASE, LONGEST_INTERVAL_MS),
                on_timer);
    if (error && strstr(error, "LAYOUT1")) {
        go_down(shard);
        if (!shard->migration && shard->all->phase == PHASE_RUNNING)
            shard->migration =
                redis_migration_new(shard->all->app, shard->view.shard, on_migrated, shard);
        return;
    }
    struct slice refusal = error ? slice_of(error) : redis_reply_string(report, REPORT_REFUSAL);
    metric_add(METRIC_REDIS_REFUSALS, !error && refusal.len);
    note_trouble(shard, refusal.len ? refusal.data : "");
    if (error || shard->has_left)
        return;
    if (shard->wants_beat)
        redis_heartbeat_soon(shard);
    take_report(shard, report);
}

static void beat(struct task *task)
{
    static const char *const phases[] = {"running", "stopping", "leaving"};
    struct app_shard *shard = container_of(task, struct app_shard, beat);
    struct redis_app_shards *all = shard->all;
    struct redis_app *app = all->app;
    shard->wants_beat = shard->is_beating;
    if (shard->is_beating || shard->has_left || shard->confirmed < 2 ||
        !redis_server_id(shard->server))
        return;
    shard->is_beating = true;
    shard->sent_phase = all->phase;
    shard->sent_bus_breaks = shard->bus_breaks;

    struct resp_arguments more = {0};
    redis_recorder_report(shard->recorder, &more);
    redis_op_send(
        app->calls,
        &(struct redis_op){
            "heartbeat", "beat", shard->memory->home_slot,
            RESP_WORDS(slice_of(shard->inbox_id), slice_of(redis_session_node(app->session)),
                       slice_of(redis_server_id(shard->server)), slice_of(phases[all->phase]),
                       slice_of(app->own_rules),
                       slice_of(all->knows_rules ? redis_rules_text(all->last_rules) : ""),
                       REDIS_NUMBER(lease_fraction(shard, 1, UINT32_MAX) * 1000),
                       REDIS_NUMBER(lease_fraction(shard, 2, LONGEST_SILENCE_MS) * 1000),
                       REDIS_NUMBER(redis_server_serving_since(shard->server)),
                       REDIS_NUMBER(shard->memory->clock), REDIS_NUMBER(shard->view.version),
                       REDIS_NUMBER(shard->reaped),
                       REDIS_NUMBER(shard->bus_breaks - shard->noted_bus_breaks)),
            &more, shard->view.shard, .done = on_report, .context = shard});
    shard->reaped = 0;
    buffer_free(&more.bytes);
}

static void on_control(struct redis_subscription *subscription, struct slice name,
                       struct slice lines)
{
    (void)name;
    struct app_shard *shard = container_of(subscription, struct app_shard, control);
    struct slice kind = slice_split(&lines, '\n');
    if (slice_is(kind, "state")) {
        adopt_state(shard, lines);
    } else if (slice_is(kind, "tick")) {
        uint64_t tick = take_number(&lines);
        uint64_t recorded = take_number(&lines);
        redis_recorder_tick(shard->recorder, tick, recorded, slice_is(lines, shard->inbox_id));
    } else {
        redis_heartbeat_soon(shard);
    }
}

static void on_control_confirmed(struct redis_subscription *subscription)
{
    struct app_shard *shard = container_of(subscription, struct app_shard, control);
    shard->confirmed++;
    redis_heartbeat_soon(shard);
}

static void on_inbox_confirmed(struct redis_subscription *subscription)
{
    on_control_confirmed(&container_of(subscription, struct app_shard, inbox)->control);
}

static void on_refused(struct redis_subscription *subscription, const char *error)
{
    (void)subscription;
    log_error("Redis refused SSUBSCRIBE%s: %s",
              strstr(error, "NOPERM") ? "; the user needs &PREFIX* and +ssubscribe" : "", error);
}

static void on_checked(struct redis_server_user *user)
{
    struct app_shard *shard = container_of(user, struct app_shard, server_user);
    shard->view.evicts = redis_server_evicts(shard->server);
    shard->view.has_function = user->was_accepted && user->checked_version == user->version;
    if (!shard->has_beaten)
        redis_heartbeat_soon(shard);
    try_going_up(shard);
}

static char *key_name(const struct app_shard *shard, const char *name, const char *rest)
{
    struct buffer text = {0};
    redis_calls_add_key(shard->all->app->calls, shard->memory->home_slot, name, &text);
    buffer_add_text(&text, rest);
    return buffer_text(&text);
}

struct app_shard *redis_heartbeat_new(struct redis_app_shards *all, struct redis_shard *master,
                                      struct memory *memory)
{
    static const struct redis_subscription_listener control = {
        .confirmed = on_control_confirmed, .refused = on_refused, .message = on_control};
    static const struct redis_subscription_listener inbox = {.confirmed = on_inbox_confirmed};
    struct redis_app *app = all->app;
    bool is_cluster = redis_shards_are_cluster(app->shards);
    struct app_shard *shard = xcalloc(1, sizeof *shard);
    shard->all = all;
    shard->view.shard = master;
    shard->view.home_slot = memory->home_slot;
    shard->view.gaps = &memory->gaps;
    shard->memory = memory;
    shard->beat.run = beat;
    shard->inbox_id = xasprintf("%s.%" PRIu64, app->worker, redis_calls_reincarnate(app->calls));
    shard->inbox_name = key_name(shard, "inbox:", shard->inbox_id);
    shard->control_name = key_name(shard, "workers", "");
    shard->guard_key = is_cluster ? xstrdup("") : key_name(shard, "app", "");
    shard->server_user = (struct redis_server_user){.prefix = slice_of(app->options->prefix),
                                                    .checked = on_checked,
                                                    .guard_key = shard->guard_key};
    shard->server = redis_server_join(app->session, master, &shard->server_user);
    shard->recorder = redis_recorder_new(&(struct redis_recorder_options){
        app, master, shard->memory->home_slot, redis_server_patterns(shard->server),
        redis_heartbeat_soon, shard});
    redis_listen_on(master, &shard->control, REDIS_SHARDED, slice_of(shard->control_name),
                    &control);
    redis_listen_on(master, &shard->inbox, REDIS_SHARDED, slice_of(shard->inbox_name), &inbox);
    return shard;
}

void redis_heartbeat_free(struct app_shard *shard)
{
    go_down(shard);
    redis_calls_forget(shard->all->app->calls, shard);
    redis_unlisten(&shard->control);
    redis_unlisten(&shard->inbox);
    redis_migration_free(shard->migration);
    redis_reaper_free(shard->reaper);
    redis_recorder_free(shard->recorder);
    redis_server_leave(shard->server, &shard->server_user);
    task_cancel(&shard->beat);
    timer_stop(&shard->timer);
    timer_stop(&shard->settle);
    redis_rules_free(shard->view.rules);
    redis_rules_free(shard->proposed);
    free(shard->control_name);
    free(shard->inbox_name);
    free(shard->inbox_id);
    free(shard->guard_key);
    free(shard);
}
