#include "channels/broker/redis/recorder.h"

#include "base/log.h"
#include "base/loop.h"
#include "base/metrics.h"
#include "channels/broker/redis/calls.h"
#include "channels/broker/redis/envelope.h"
#include "channels/broker/redis/moving_slots.h"
#include "channels/names/channel_name.h"

enum {
    /* Redis serves nobody else while it stores a round. */
    ROUND_EVENTS = 1000,
    ROUND_BYTES = 1024 * 1024,
    /* A standby holds all since the last tick but one, so much traffic makes the ticks faster. */
    TICK_BYTES = 1024 * 1024,
    MAX_HELD_BYTES = 64 * 1024 * 1024,
    MAX_TOLD_CHANNELS = 100000
};

/* Its serial is the last tick before it, and its number among the events since. */
struct heard {
    struct list link;
    uint64_t tick, number;
    unsigned slot, group;
    size_t channel_len, payload_len;
    bool is_oversized;
    char text[]; /* the channel, then the payload */
};

/* Empty if `first` exceeds `last`. */
struct slot_range {
    unsigned first, last;
};

static const struct slot_range NO_SLOTS = {REDIS_SLOTS, 0};

struct redis_recorder {
    struct redis_recorder_options options;
    struct redis_pattern_user pattern_user;
    struct redis_rules *rules;
    const struct redis_rules *proposed;
    uint64_t rules_changed_at, covers;

    enum redis_role role;
    bool stores; /* a former recorder still stores what it had heard */
    uint64_t first_tick, last_tick;
    uint64_t tick, number; /* of the latest event; `tick` is 0 until it hears */
    size_t bytes_since_tick;

    struct list waiting;
    size_t waiting_bytes;
    uint64_t dropped_tick; /* of the last event that a standby had no room for */

    /* One round is stored at a time, so that no event is stored after one that failed. */
    struct task store;
    struct heard *round[ROUND_EVENTS];
    size_t round_count, calls_left;
    uint64_t round_tick;
    struct store_call *calls;

    /* Nothing is stored until these have their gap. */
    struct slot_range lost, reported_lost;
    struct table told; /* the channels that have heard of that loss already */

    struct redis_moving_slots moving;
};

struct told_channel {
    struct table_entry entry;
    char name[];
};

struct store_call {
    struct redis_recorder *recorder;
    size_t first, end; /* in the round */
};

static struct heard *heard_of(struct list *link)
{
    return container_of(link, struct heard, link);
}

static struct slice channel_of(const struct heard *heard)
{
    return (struct slice){heard->text, heard->channel_len};
}

static size_t size_of(const struct heard *heard)
{
    return sizeof *heard + heard->channel_len + heard->payload_len;
}

static struct heard *take_waiting(struct redis_recorder *recorder)
{
    struct heard *heard = heard_of(list_pop(&recorder->waiting));
    recorder->waiting_bytes -= size_of(heard);
    return heard;
}

static void drop_before(struct redis_recorder *recorder, uint64_t tick)
{
    while (!list_empty(&recorder->waiting) && heard_of(recorder->waiting.next)->tick < tick)
        free(take_waiting(recorder));
}

static bool is_empty(struct slot_range range)
{
    return range.first > range.last;
}

static void widen(struct slot_range *range, unsigned first, unsigned last)
{
    range->first = first < range->first ? first : range->first;
    range->last = last > range->last ? last : range->last;
}

static bool has_unmarked_loss(const struct redis_recorder *recorder)
{
    return !is_empty(recorder->lost) || !is_empty(recorder->reported_lost);
}

/* A PUBLISH for these slots may not have been heard. */
static void note_missed(struct redis_recorder *recorder, unsigned first_slot, unsigned last_slot)
{
    /* A standby asks too, since the recorder may fail before it has noticed. */
    if (recorder->stores || recorder->role != ROLE_NONE)
        redis_recorder_ask_for_gap(recorder, first_slot, last_slot);
}

void redis_recorder_ask_for_gap(struct redis_recorder *recorder, unsigned first_slot,
                                unsigned last_slot)
{
    if (!has_unmarked_loss(recorder))
        recorder->options.wants_heartbeat(recorder->options.owner);
    widen(&recorder->lost, first_slot, last_slot);
}

void redis_recorder_note_arrival(struct redis_recorder *recorder, unsigned slot)
{
    redis_moving_arrived(&recorder->moving, slot, recorder->tick);
}

static void on_settled(struct redis_moving_slots *moving, unsigned first, unsigned last)
{
    note_missed(container_of(moving, struct redis_recorder, moving), first, last);
}

/* Subscribers need not wait for a gap that Redis cannot store yet. Frees the events. */
static void tell_of_loss(struct redis_recorder *recorder, struct list *events)
{
    struct redis_app *app = recorder->options.app;
    struct buffer envelope = {0}, name = {0};
    envelope_wrap(&envelope, BROKER_BREAK, SLICE(""));
    list_for_each(link, events) {
        struct heard *heard = heard_of(link);
        widen(&recorder->lost, heard->slot, heard->slot);
        if (table_find(&recorder->told, channel_of(heard)) ||
            table_count(&recorder->told) == MAX_TOLD_CHANNELS)
            continue;
        struct told_channel *told = xcalloc(1, sizeof *told + heard->channel_len);
        memcpy(told->name, heard->text, heard->channel_len);
        table_add(&recorder->told, &told->entry, (struct slice){told->name, heard->channel_len});
        name.len = 0;
        buffer_printf(&name, "%s%.*s", app->options->prefix, SLICE_ARGS(channel_of(heard)));
        redis_op_send(app->calls,
                      &(struct redis_op){.slot = heard->slot,
                                         .words = RESP_WORDS(SLICE("SPUBLISH"), buffer_slice(&name),
                                                             buffer_slice(&envelope))});
    }
    for (struct list *link; (link = list_pop(events));)
        free(heard_of(link));
    buffer_free(&envelope);
    buffer_free(&name);
}

static void forget_told(struct redis_recorder *recorder)
{
    table_for_each(entry, &recorder->told) {
        table_remove(&recorder->told, entry);
        free(container_of(entry, struct told_channel, entry));
    }
}

static void end_round(struct redis_recorder *recorder)
{
    for (size_t i = 0; i < recorder->round_count; i++)
        free(recorder->round[i]);
    free(recorder->calls);
    recorder->calls = NULL;
    recorder->round_count = 0;
}

static void on_stored(void *context, const char *error, const redisReply *reply)
{
    (void)reply;
    struct store_call *call = context;
    struct redis_recorder *recorder = call->recorder;
    if (error &&
        !redis_moving_note_error(&recorder->moving, recorder->round[call->first]->slot, error)) {
        log_error("cannot record events, so their subscribers get a gap: %s", error);
        struct list failed = LIST_INITIALIZER(failed);
        for (size_t i = call->first; i < call->end; i++) {
            list_append(&failed, &recorder->round[i]->link);
            recorder->round[i] = NULL;
        }
        tell_of_loss(recorder, &failed);
        recorder->options.wants_heartbeat(recorder->options.owner);
    }
    if (!--recorder->calls_left) {
        end_round(recorder);
        task_defer(&recorder->store);
    }
}

static void add_event(const struct redis_recorder *recorder, const struct heard *heard,
                      struct resp_arguments *arguments, struct buffer *scratch)
{
    const struct history_rule *rule = redis_rules_match(recorder->rules, channel_of(heard));
    if (!rule)
        return;
    scratch->len = 0;
    envelope_add_number(scratch, heard->tick);
    envelope_add_number(scratch, heard->number);
    resp_add(arguments, buffer_slice(scratch));
    resp_add(arguments, channel_of(heard));
    scratch->len = 0;
    struct slice payload = {heard->text + heard->channel_len, heard->payload_len};
    if (heard->is_oversized) {
        envelope_add_form(scratch, BROKER_OVERSIZED, rule, SLICE_NONE);
    } else if (!envelope_add_event_form(scratch, BROKER_FROM_BACKEND, rule,
                                        recorder->options.app->options->max_payload_bytes,
                                        &payload)) {
        envelope_add_form(scratch, BROKER_REFUSED, rule, SLICE_NONE);
        payload = SLICE("");
    }
    resp_add(arguments, buffer_slice(scratch));
    resp_add(arguments, payload);
}

static void send_call(struct redis_recorder *recorder, struct store_call *call)
{
    const struct redis_recorder_options *options = &recorder->options;
    struct resp_arguments arguments = {0};
    struct buffer scratch = {0};
    for (size_t i = call->first; i < call->end; i++)
        add_event(recorder, recorder->round[i], &arguments, &scratch);
    redis_op_send(options->app->calls,
                  &(struct redis_op){"events", "record", recorder->round[call->first]->slot,
                                     RESP_WORDS(REDIS_NUMBER(options->home_slot),
                                                REDIS_NUMBER(recorder->last_tick)),
                                     &arguments, options->shard, .only_stores = true,
                                     .done = on_stored, .context = call});
    buffer_free(&arguments.bytes);
    buffer_free(&scratch);
}

static int compare_heard(const void *left, const void *right)
{
    const struct heard *a = *(struct heard *const *)left, *b = *(struct heard *const *)right;
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    return a->tick < b->tick || (a->tick == b->tick && a->number < b->number) ? -1 : 1;
}

static void store(struct task *task)
{
    struct redis_recorder *recorder = container_of(task, struct redis_recorder, store);
    if (!recorder->stores || recorder->round_count || has_unmarked_loss(recorder) ||
        list_empty(&recorder->waiting))
        return;
    struct heard **round = recorder->round;
    size_t count = 0;
    for (size_t bytes = 0;
         count < ROUND_EVENTS && bytes < ROUND_BYTES && !list_empty(&recorder->waiting);) {
        struct heard *heard = take_waiting(recorder);
        if (redis_moving_has(&recorder->moving, heard->slot)) {
            free(heard);
        } else {
            round[count++] = heard;
            bytes += heard->payload_len;
        }
    }
    if (!count)
        return;
    recorder->round_count = count;
    recorder->round_tick = round[0]->tick;
    if (redis_shards_are_cluster(recorder->options.app->shards))
        qsort(round, count, sizeof(struct heard *), compare_heard);

    recorder->calls = xcalloc(count, sizeof *recorder->calls);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && round[end]->group == round[first]->group)
            end++;
        struct store_call *call = &recorder->calls[recorder->calls_left++];
        *call = (struct store_call){recorder, first, end};
        send_call(recorder, call);
    }
}

static void make_room(struct redis_recorder *recorder)
{
    if (recorder->stores)
        log_error("cannot record events, so subscribers get a gap: Redis is not keeping up");
    while (recorder->waiting_bytes > MAX_HELD_BYTES / 2) {
        struct heard *heard = take_waiting(recorder);
        recorder->dropped_tick = recorder->stores ? 0 : heard->tick;
        if (recorder->stores)
            note_missed(recorder, heard->slot, heard->slot);
        free(heard);
    }
}

void redis_recorder_forget(struct redis_recorder *recorder)
{
    if (list_empty(&recorder->waiting))
        return;
    recorder->dropped_tick = recorder->stores ? 0 : heard_of(recorder->waiting.prev)->tick;
    if (recorder->stores)
        note_missed(recorder, 0, REDIS_SLOTS - 1);
    drop_before(recorder, UINT64_MAX);
}

static void on_heard(struct redis_pattern_user *user, struct slice channel, struct slice payload)
{
    struct redis_recorder *recorder = container_of(user, struct redis_recorder, pattern_user);
    struct redis_app *app = recorder->options.app;
    const struct history_rule *rule =
        recorder->tick ? redis_rules_match(recorder->rules, channel) : NULL;
    if (!rule || channel_name_problem(channel))
        return;
    /* Listeners may disagree about a slot's owner, but must agree about the numbers. */
    recorder->number++;
    unsigned slot = redis_calls_slot(app->calls, channel);
    if (redis_shard_of(app->shards, slot) != recorder->options.shard ||
        redis_moving_has(&recorder->moving, slot))
        return;

    bool is_oversized = payload.len > app->options->max_payload_bytes && rule->kind != RULE_STATE;
    payload.len = is_oversized ? 0 : payload.len;
    struct heard *heard = xmalloc(sizeof *heard + channel.len + payload.len);
    *heard = (struct heard){.tick = recorder->tick,
                            .number = recorder->number,
                            .slot = slot,
                            .group = redis_calls_group(app->calls, slot),
                            .channel_len = channel.len,
                            .payload_len = payload.len,
                            .is_oversized = is_oversized};
    memcpy(heard->text, channel.data, channel.len);
    memcpy(heard->text + channel.len, payload.data, payload.len);
    list_append(&recorder->waiting, &heard->link);
    recorder->waiting_bytes += size_of(heard);
    recorder->bytes_since_tick += size_of(heard);
    if (recorder->waiting_bytes > MAX_HELD_BYTES)
        make_room(recorder);
    if (!recorder->stores)
        return;
    task_defer(&recorder->store);
    if (recorder->bytes_since_tick > TICK_BYTES)
        recorder->options.wants_heartbeat(recorder->options.owner);
}

static void on_covered(struct redis_pattern_user *user)
{
    struct redis_recorder *recorder = container_of(user, struct redis_recorder, pattern_user);
    if (recorder->covers != recorder->rules_changed_at)
        recorder->options.wants_heartbeat(recorder->options.owner);
    recorder->covers = recorder->rules_changed_at;
}

static void listen_for_rules(struct redis_recorder *recorder)
{
    struct string_list globs = {0};
    redis_rules_add_globs(recorder->rules, &globs);
    redis_rules_add_globs(recorder->proposed, &globs);
    redis_patterns_want(recorder->options.patterns, &recorder->pattern_user, globs);
}

void redis_recorder_follow(struct redis_recorder *recorder, struct redis_rules *rules,
                           const struct redis_rules *proposed, uint64_t changed_at)
{
    recorder->rules = rules;
    recorder->proposed = proposed;
    recorder->rules_changed_at = changed_at;
    if (recorder->role != ROLE_NONE)
        listen_for_rules(recorder);
}

void redis_recorder_tick(struct redis_recorder *recorder, uint64_t tick, uint64_t recorded,
                         bool is_own)
{
    /* At its own tick it surely has the rules and the patterns that the others have. */
    if (recorder->tick || (is_own && recorder->covers)) {
        recorder->tick = tick;
        recorder->number = recorder->bytes_since_tick = 0;
    }
    recorder->last_tick = tick;
    drop_before(recorder, recorded);
    if (recorder->dropped_tick < recorded)
        recorder->dropped_tick = 0;
}

/* The tick before which all that it has heard is stored, or reported as lost. */
static uint64_t stored_before(const struct redis_recorder *recorder)
{
    if (recorder->role != ROLE_RECORDER)
        return 0;
    uint64_t tick = recorder->round_count            ? recorder->round_tick
                    : list_empty(&recorder->waiting) ? recorder->tick
                                                     : heard_of(recorder->waiting.next)->tick;
    uint64_t dropped_since = redis_moving_since(&recorder->moving);
    return dropped_since < tick ? dropped_since : tick;
}

void redis_recorder_report(struct redis_recorder *recorder, struct resp_arguments *arguments)
{
    widen(&recorder->reported_lost, recorder->lost.first, recorder->lost.last);
    recorder->lost = NO_SLOTS;
    resp_add_u64(arguments, recorder->covers);
    resp_add_u64(arguments, recorder->first_tick);
    resp_add_u64(arguments, stored_before(recorder));
    resp_add_u64(arguments, recorder->reported_lost.first);
    resp_add_u64(arguments, recorder->reported_lost.last);
}

void redis_recorder_take_refusal(struct redis_recorder *recorder)
{
    if (recorder->stores && has_unmarked_loss(recorder)) {
        tell_of_loss(recorder, &recorder->waiting);
        recorder->waiting_bytes = 0;
    }
}

static void set_role(struct redis_recorder *recorder, enum redis_role role)
{
    enum redis_role former = recorder->role;
    if (role == former)
        return;
    recorder->role = role;
    metric_add(METRIC_RECORDERS, (role == ROLE_RECORDER) - (former == ROLE_RECORDER));
    recorder->stores = role == ROLE_RECORDER || (role == ROLE_NONE && former == ROLE_RECORDER);
    if (former == ROLE_NONE || (role == ROLE_NONE && !recorder->stores))
        drop_before(recorder, UINT64_MAX);
    if (former == ROLE_NONE)
        listen_for_rules(recorder);
    if (role == ROLE_NONE) {
        redis_patterns_drop(recorder->options.patterns, &recorder->pattern_user);
        recorder->covers = recorder->tick = recorder->dropped_tick = 0;
    }
    if (role == ROLE_RECORDER && recorder->dropped_tick)
        note_missed(recorder, 0, REDIS_SLOTS - 1);
}

void redis_recorder_take_role(struct redis_recorder *recorder, enum redis_role role,
                              uint64_t first_tick, bool loss_is_marked)
{
    set_role(recorder, role);
    recorder->first_tick = first_tick;
    if (loss_is_marked) {
        recorder->reported_lost = NO_SLOTS;
        forget_told(recorder);
        if (has_unmarked_loss(recorder))
            recorder->options.wants_heartbeat(recorder->options.owner);
    } else if (!is_empty(recorder->reported_lost)) {
        redis_recorder_take_refusal(recorder);
    }
    task_defer(&recorder->store);
}

bool redis_recorder_is_idle(const struct redis_recorder *recorder)
{
    return recorder->role == ROLE_NONE && !recorder->round_count && list_empty(&recorder->waiting);
}

struct redis_recorder *redis_recorder_new(const struct redis_recorder_options *options)
{
    struct redis_recorder *recorder = xcalloc(1, sizeof *recorder);
    recorder->options = *options;
    recorder->pattern_user =
        (struct redis_pattern_user){.prefix = slice_of(options->app->options->prefix),
                                    .covered = on_covered,
                                    .heard = on_heard};
    recorder->store.run = store;
    recorder->lost = recorder->reported_lost = NO_SLOTS;
    list_init(&recorder->waiting);
    recorder->moving = (struct redis_moving_slots){
        .app = options->app, .shard = options->shard, .settled = on_settled};
    list_init(&recorder->moving.ranges);
    return recorder;
}

void redis_recorder_free(struct redis_recorder *recorder)
{
    set_role(recorder, ROLE_NONE);
    drop_before(recorder, UINT64_MAX);
    for (size_t i = 0; i < recorder->round_count && recorder->calls[i].recorder; i++)
        redis_calls_forget(recorder->options.app->calls, &recorder->calls[i]);
    end_round(recorder);
    forget_told(recorder);
    redis_moving_clear(&recorder->moving);
    task_cancel(&recorder->store);
    free(recorder);
}
