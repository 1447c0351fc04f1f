#include "channels/state.h"

#include "base/clock.h"
#include "channels/broker/state_sync.h"
#include "channels/messages.h"
#include "channels/read_budget.h"
#include "channels/state_reader.h"
#include "channels/subscription.h"

struct state {
    struct list link;
    struct channel *channel;
    struct state_sync *sync;
    struct read_request request;
    struct table keys;
    struct table views;
    struct list dirty_views;
    /* Readers wait for the copy to be whole. Those who resume also wait until it is known to be no
     * older than what they had: each confirmation serves all who came before it was asked for. */
    struct list new_readers, confirming_readers, unconfirmed_readers;
    uint64_t intact_since; /* the store has missed and lost nothing since this position */
    uint64_t kept_since;   /* it has lost nothing since this one */
    uint64_t whole_at;     /* during a load, the position at which the copy was last whole */
    uint64_t max_age_ms;   /* that the keys' timers were started for */
    bool is_whole;
};

static struct list states = LIST_INITIALIZER(states);

static struct state *state_of(const struct state_key *key)
{
    return container_of(key->keys, struct state, keys);
}

static struct state_view *view_of(struct table_entry *entry)
{
    return container_of(entry, struct state_view, entry);
}

static struct state_key *key_of(struct table_entry *entry)
{
    return entry ? container_of(entry, struct state_key, entry) : NULL;
}

bool state_seal(struct channel *channel)
{
    struct list *dirty_views = &channel->state->dirty_views;
    bool shares_readers = false;
    while (!list_empty(dirty_views))
        shares_readers |= readers_seal(container_of(dirty_views->next, struct state_view, dirty));
    return shares_readers;
}

static void set_value(struct state_key *key, const struct broker_message *change)
{
    struct state *state = state_of(key);
    struct batch *value = batch_new();
    key->is_removed = change->origin == BROKER_DELETED;
    enum gap gap = channel_encode(state->channel, value, change);
    state_key_set(key, value);
    if (state->is_whole && change->position)
        channel_count_event(state->channel, gap);
}

/* The store drops an expired key unannounced, and each worker tells its own subscribers. */
static void on_expiry(struct timer *timer)
{
    struct state_key *key = container_of(timer, struct state_key, expiry);
    set_value(key,
              &(struct broker_message){.origin = BROKER_DELETED, .key = table_key(&key->entry)});
    views_update(key);
}

static void await_expiry(struct state_key *key)
{
    uint64_t max_age_ms = state_of(key)->max_age_ms;
    timer_stop(&key->expiry);
    if (key->is_removed)
        return;
    uint64_t now_us = clock_wall_us();
    uint64_t age_ms = now_us > key->changed_at_us ? (now_us - key->changed_at_us) / 1000 : 0;
    timer_start(&key->expiry, max_age_ms > age_ms ? max_age_ms - age_ms : 0, on_expiry);
}

static void change_key(struct state *state, const struct broker_message *change)
{
    struct state_key *key = key_of(table_find(&state->keys, change->key));
    if (change->origin == BROKER_DELETED && (!key || key->is_removed))
        return;
    bool is_new = !key;
    if (is_new)
        key = state_key_new(&state->keys, change->key);
    bool was_removed = key->is_removed;
    set_value(key, change);
    /* A live change is new, whatever the store's clock says. */
    key->changed_at_us = state->is_whole ? clock_wall_us() : change->position;
    await_expiry(key);
    if (is_new || was_removed)
        views_add_key(&state->views, key);
    views_update(key);
}

static void publish_gap(struct state *state, enum gap gap)
{
    struct batch *batch = batch_new();
    channel_encode_gap(state->channel, batch, gap, state->channel->position);
    table_for_each(entry, &state->views)
        view_publish_gap(view_of(entry), batch);
    batch_unref(batch);
}

enum gap state_note_missed(struct channel *channel, const struct broker_message *message)
{
    struct state *state = channel->state;
    struct event unused;
    enum gap gap = event_parse(&unused, message, 0);
    state->intact_since = state_sync_position(state->sync);
    if (gap != GAP_NOT_RECORDED)
        state->kept_since = state->intact_since;
    return gap;
}

static void on_changed(void *owner, const struct broker_message *message)
{
    struct state *state = owner;
    state->channel->position = state_sync_position(state->sync);
    if (message->key.data) {
        change_key(state, message);
        return;
    }
    enum gap gap = state_note_missed(state->channel, message);
    if (state->is_whole)
        publish_gap(state, gap);
}

static void on_reset(void *owner)
{
    struct state *state = owner;
    if (state->is_whole)
        state->whole_at = state->channel->position;
    state->is_whole = false;
    state->intact_since = state->kept_since = 0;
    table_for_each(entry, &state->views) {
        readers_restart(view_of(entry));
        view_clear(view_of(entry));
    }
    while (state->keys.first)
        state_key_free(key_of(state->keys.first));
}

/* A new choice is matched against every key. That work gets a share of the worker's time, so that
 * clients who keep choosing cannot take all of it. */
enum {
    CHOOSING_SHARE = 4, /* one part in this many */
    CHOOSING_BURST_US = 40 * 1000,
};
static uint64_t choosing_paid_until_us;
static struct list choosing_readers = LIST_INITIALIZER(choosing_readers);
static struct timer choosing_timer;

static uint64_t choosing_wait_ms(void)
{
    uint64_t allowed_us = clock_steady_us() + CHOOSING_BURST_US;
    return choosing_paid_until_us > allowed_us ? (choosing_paid_until_us - allowed_us) / 1000 : 0;
}

static struct state_view *open_view(struct state *state, struct slice choice)
{
    struct table_entry *found = table_find(&state->views, choice);
    if (found)
        return view_of(found);
    uint64_t start_us = clock_steady_us();
    struct state_view *view = view_new(state->channel, &state->views, choice, &state->dirty_views);
    table_for_each(entry, &state->keys)
        if (!key_of(entry)->is_removed)
            view_add_key(view, key_of(entry));
    view->is_whole = true;
    if (choosing_paid_until_us < start_us)
        choosing_paid_until_us = start_us;
    choosing_paid_until_us += CHOOSING_SHARE * (clock_steady_us() - start_us);
    return view;
}

/* Whether one who had everything up to `position` may have missed a change for good. */
static bool is_broken_after(const struct state *state, uint64_t position)
{
    return position &&
           (position < state->intact_since || !state_sync_has_reached(state->sync, position));
}

static enum gap gap_after(const struct state *state, uint64_t position)
{
    bool is_kept = position >= state->kept_since && state_sync_has_reached(state->sync, position);
    return is_kept ? GAP_NOT_RECORDED : GAP_HISTORY_LOST;
}

static void enter(struct state *state, struct state_reader *reader)
{
    uint64_t position = state->channel->position;
    bool has_gap = is_broken_after(state, reader->since);
    if (!reader->is_acknowledged)
        subscription_acknowledge(reader->subscription, SUBSCRIPTION_LIVE,
                                 has_gap ? reader->since : position);
    reader->is_acknowledged = true;
    if (has_gap)
        subscription_send_gap(reader->subscription, gap_after(state, reader->since), position);
    struct state_view *view = open_view(state, reader->choice);
    view->reader_count++;
    reader_enter(reader, view);
}

static void admit_choosing(struct timer *timer)
{
    for (struct list *link; !choosing_wait_ms() && (link = list_pop(&choosing_readers));) {
        struct state_reader *reader = container_of(link, struct state_reader, link);
        struct state *state = reader->subscription->channel->state;
        if (state->is_whole)
            enter(state, reader);
        else
            list_append(&state->new_readers, link);
    }
    if (!list_empty(&choosing_readers))
        timer_start(timer, choosing_wait_ms(), admit_choosing);
}

static void admit(struct state *state, struct list *readers)
{
    for (struct list *link; state->is_whole && (link = list_pop(readers));) {
        struct state_reader *reader = container_of(link, struct state_reader, link);
        bool is_choosing = reader->choice.len && !table_find(&state->views, reader->choice);
        if (!is_choosing || (list_empty(&choosing_readers) && !choosing_wait_ms())) {
            enter(state, reader);
            continue;
        }
        list_append(&choosing_readers, link);
        if (!timer_running(&choosing_timer))
            timer_start(&choosing_timer, choosing_wait_ms(), admit_choosing);
    }
}

static void on_loaded(void *owner, const struct broker_page *page)
{
    struct state *state = owner;
    state->channel->position = state_sync_position(state->sync);
    uint64_t kept_since = page->kept_since ? page->kept_since : page->start;
    if (page->start > state->intact_since)
        state->intact_since = page->start;
    if (kept_since > state->kept_since)
        state->kept_since = kept_since;
    state->is_whole = true;
    if (is_broken_after(state, state->whole_at))
        publish_gap(state, gap_after(state, state->whole_at));
    table_for_each(entry, &state->views) {
        view_of(entry)->is_whole = true;
        readers_wake(view_of(entry));
    }
    admit(state, &state->new_readers);
}

static void ask_for_confirmation(struct state *state)
{
    if (!list_empty(&state->confirming_readers) || list_empty(&state->unconfirmed_readers))
        return;
    list_splice(&state->confirming_readers, &state->unconfirmed_readers);
    state_sync_confirm(state->sync);
}

static void on_confirmed(void *owner)
{
    struct state *state = owner;
    admit(state, &state->confirming_readers);
    ask_for_confirmation(state);
}

static void start_read(struct read_request *request)
{
    if (state_sync_read(container_of(request, struct state, request)->sync))
        read_budget_begin();
}

/* Only the first load waits for room. A later one holds up subscribers who were live. */
static void on_wants_read(void *owner)
{
    struct state *state = owner;
    if (state->is_whole || state->whole_at)
        start_read(&state->request);
    else
        read_budget_request(state->channel->hub, &state->request);
}

void state_on_ready(struct channel *channel, uint64_t head)
{
    static const struct state_sync_listener listener = {on_reset, on_changed, on_loaded,
                                                        on_confirmed};
    static const struct state_sync_pacer pacer = {on_wants_read, read_budget_end};
    if (!channel->state) {
        struct state *state = channel->state = xmalloc(sizeof *state);
        *state =
            (struct state){.channel = channel,
                           .sync = state_sync_new(channel_broker(channel), channel_name(channel),
                                                  &listener, &pacer, state),
                           .request.granted = start_read};
        list_append(&states, &state->link);
        list_init(&state->dirty_views);
        list_init(&state->new_readers);
        list_init(&state->confirming_readers);
        list_init(&state->unconfirmed_readers);
    }
    state_on_limits_changed(channel);
    state_sync_on_ready(channel->state->sync, head);
}

void state_on_limits_changed(struct channel *channel)
{
    struct state *state = channel->state;
    const struct broker *broker = channel_broker(channel);
    const struct history_rule *rule = broker->ops->history_rule(broker, channel_name(channel));
    if (!rule || rule->max_age_ms == state->max_age_ms)
        return;
    state->max_age_ms = rule->max_age_ms;
    table_for_each(entry, &state->keys)
        await_expiry(key_of(entry));
}

void state_on_interrupted(struct channel *channel)
{
    state_sync_on_interrupted(channel->state->sync);
}

void state_on_message(struct channel *channel, const struct broker_message *message)
{
    state_sync_on_message(channel->state->sync, message);
}

void state_free(struct channel *channel)
{
    struct state *state = channel->state;
    if (!state)
        return;
    on_reset(state);
    read_budget_cancel(channel->hub, &state->request);
    state_sync_free(state->sync);
    list_remove(&state->link);
    free(state);
    channel->state = NULL;
    channel->position = 0;
}

struct state_reader *state_follow(struct subscription *subscription, struct slice choice,
                                  uint64_t since, bool is_acknowledged)
{
    struct state *state = subscription->channel->state;
    struct state_reader *reader = xmalloc(sizeof *reader);
    *reader = (struct state_reader){.subscription = subscription,
                                    .is_acknowledged = is_acknowledged,
                                    .since = since == BROKER_START ? 0 : since,
                                    .choice = choice};
    if (subscription->state < SUBSCRIPTION_LOCATING)
        subscription->state = SUBSCRIPTION_LOCATING;
    list_append(reader->since ? &state->unconfirmed_readers : &state->new_readers, &reader->link);
    ask_for_confirmation(state);
    admit(state, &state->new_readers);
    return reader;
}

static void leave_view(struct state_reader *reader)
{
    struct state_view *view = reader->view;
    list_remove(&reader->link);
    reader->view = NULL;
    if (view && !--view->reader_count)
        view_free(view, &view->channel->state->views);
}

void state_reader_free(struct state_reader *reader)
{
    if (!reader)
        return;
    leave_view(reader);
    if (list_empty(&choosing_readers))
        timer_stop(&choosing_timer);
    free(reader->seen);
    free(reader);
}

static void evict_reader(void *holder)
{
    struct state_reader *reader = holder;
    subscriber_evict(reader->subscription->subscriber);
    leave_view(reader);
}

static void offer_readers(const struct state_view *view, const struct list *readers)
{
    size_t share = view_bytes(view) / view->reader_count;
    list_for_each(link, readers)
        if (share)
            memory_offer(container_of(link, struct state_reader, link), evict_reader, share, share);
}

static void offer_views(void)
{
    list_for_each(link, &states) {
        table_for_each(entry, &container_of(link, struct state, link)->views) {
            offer_readers(view_of(entry), &view_of(entry)->live);
            offer_readers(view_of(entry), &view_of(entry)->behind);
        }
    }
}

void states_open(void)
{
    static struct memory_holders holders = {.offer = offer_views};
    memory_watch(&holders);
}
