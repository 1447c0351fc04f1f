#include "channels/replay.h"

#include "base/memory.h"
#include "base/timer.h"
#include "channels/fanout.h"
#include "channels/history.h"
#include "channels/member_list.h"
#include "channels/messages.h"
#include "channels/names/channel_name.h"
#include "channels/state.h"
#include "channels/state_reader.h"
#include "channels/subscription.h"

enum {
    ROOM_FOR_PAGE_BYTES = 64 * 1024,
    RETRY_MS = 250
};

/* One with a choice outlasts its work, since a reload may give the channel a state. */
struct replay {
    struct history_reader reader; /* its `since` is how far the replay has come */
    struct subscription *subscription;
    struct state_reader *state_reader; /* owned; it takes the place of `reader` */
    struct ack_lookup
        *lookup; /* owned; NULL unless it starts at a position that is yet to be read */
    /* Where its `last` events start, or 0 if there are none, while the channel is at `located_at`.
     */
    uint64_t located_start, located_at;
    bool must_lead_with_gap; /* if its first page turns out to have a break */
    struct buffer choice;    /* see view_choice_encode() */
    struct list in_choosers; /* while it has a choice */
};

/* While it is being read, it may outlive its replay. */
struct ack_lookup {
    struct replay *replay;
    struct timer retry;
    bool is_reading;
    char user_id[];
};

static struct list choosers = LIST_INITIALIZER(choosers);

static void on_woken(struct history_reader *reader, const struct broker_page *page);

static void end_lookup(struct replay *replay)
{
    struct ack_lookup *lookup = replay->lookup;
    replay->lookup = NULL;
    if (!lookup)
        return;
    lookup->replay = NULL;
    timer_stop(&lookup->retry);
    if (!lookup->is_reading)
        free(lookup);
}

static struct replay *replay_of(struct subscription *subscription)
{
    if (!subscription->replay) {
        subscription->replay = xmalloc(sizeof *subscription->replay);
        *subscription->replay =
            (struct replay){.reader.woken = on_woken, .subscription = subscription};
    }
    return subscription->replay;
}

static void drop_choice(struct replay *replay)
{
    memory_add(-(int64_t)replay->choice.capacity);
    buffer_free(&replay->choice);
    list_remove(&replay->in_choosers);
}

static void evict_chooser(void *holder)
{
    struct replay *replay = holder;
    subscriber_evict(replay->subscription->subscriber);
    if (replay->state_reader)
        replay->state_reader->choice = SLICE("");
    drop_choice(replay);
}

static void offer_choosers(void)
{
    list_for_each(link, &choosers) {
        struct replay *replay = container_of(link, struct replay, in_choosers);
        memory_offer(replay, evict_chooser, replay->choice.capacity, replay->choice.capacity);
    }
}

void replays_open(void)
{
    static struct memory_holders holders = {.offer = offer_choosers};
    memory_watch(&holders);
}

void replay_choose(struct subscription *subscription, const struct hub_request *request)
{
    if (subscription->replay)
        drop_choice(subscription->replay);
    struct buffer choice = {0};
    view_choice_encode(&choice, &request->choice);
    if (!choice.len)
        return;
    struct replay *replay = replay_of(subscription);
    replay->choice = choice;
    list_append(&choosers, &replay->in_choosers);
    memory_add((int64_t)choice.capacity);
}

void replay_prepare(struct subscription *subscription, const struct hub_request *request)
{
    struct slice user_id = request->acked_by;
    uint64_t since = user_id.data ? BROKER_START : request->since, last = request->last;
    if (!since && !last && channel_is_cache(channel_name(subscription->channel)))
        last = 1;
    replay_choose(subscription, request);
    if (since || last) {
        struct replay *replay = replay_of(subscription);
        replay->reader.since = since;
        replay->reader.last = last;
        replay->must_lead_with_gap = since != 0;
        if (user_id.data) {
            replay->lookup = xcalloc(1, sizeof *replay->lookup + user_id.len + 1);
            replay->lookup->replay = replay;
            memcpy(replay->lookup->user_id, user_id.data, user_id.len);
        }
    }
}

static void keep_only_choice(struct subscription *subscription)
{
    struct replay *replay = subscription->replay;
    if (!replay)
        return;
    list_remove(&replay->reader.link);
    state_reader_free(replay->state_reader);
    end_lookup(replay);
    *replay = (struct replay){.reader.woken = on_woken,
                              .subscription = subscription,
                              .choice = replay->choice,
                              .in_choosers = replay->in_choosers};
    if (!replay->choice.len) {
        free(replay);
        subscription->replay = NULL;
    }
}

void replay_free(struct subscription *subscription)
{
    if (subscription->replay)
        drop_choice(subscription->replay);
    keep_only_choice(subscription);
}

uint64_t replay_position(const struct subscription *subscription)
{
    return subscription->replay && subscription->state != SUBSCRIPTION_LIVE
               ? subscription->replay->reader.since
               : subscription->channel->position;
}

static void jump_over_hole(struct replay *replay, uint64_t position)
{
    const struct channel *channel = replay->subscription->channel;
    if (history_is_gap(channel, position, channel->position))
        subscription_send_gap(replay->subscription, GAP_HISTORY_LOST, position);
    replay->reader.since = position;
    replay->must_lead_with_gap = false;
}

static void queue_page(struct replay *replay, struct batch *page, uint32_t first, size_t max_bytes)
{
    if (replay->must_lead_with_gap && !page->entries[first].is_break) {
        uint32_t i = first;
        while (i < page->count && !page->entries[i].is_break)
            i++;
        if (i < page->count)
            subscription_send_gap(replay->subscription, GAP_NOT_RECORDED, replay->reader.since);
    }
    replay->must_lead_with_gap = false;
    uint32_t end = page->count;
    while (end - first > 1 && batch_span(page, first, end) > max_bytes)
        end = first + (end - first) / 2;
    fanout_queue(replay->subscription, page, first, end);
    fanout_note_bulk(replay->subscription->subscriber);
    subscription_count_sent(replay->subscription, end - first);
    replay->reader.since = page->entries[end - 1].position;
}

static void advance(struct replay *replay)
{
    struct subscription *subscription = replay->subscription;
    struct channel *channel = subscription->channel;
    /* A replay must not itself take a backlog over its cap. */
    size_t share = subscribers_backlog_cap() / 2;
    while (replay->reader.since != channel->position) {
        size_t queued = subscription->subscriber->backlog.bytes;
        if (queued > ROOM_FOR_PAGE_BYTES || queued > share) {
            subscription->subscriber->may_be_replaying = true;
            return;
        }
        uint32_t first = 0;
        struct batch *page = history_find(channel, replay->reader.since, &first);
        uint64_t after_hole = history_after_hole(channel, replay->reader.since);
        if (!channel->position) {
            jump_over_hole(replay, 0);
        } else if (page) {
            queue_page(replay, page, first, share - queued);
        } else if (after_hole) {
            jump_over_hole(replay, after_hole);
        } else {
            history_wait(channel, &replay->reader);
            return;
        }
    }
    /* The open batch's stored messages were in the pages. */
    fanout_seal(channel);
    subscription->state = SUBSCRIPTION_LIVE;
    keep_only_choice(subscription);
}

static void acknowledge(struct subscription *subscription, enum subscription_state state,
                        uint64_t position)
{
    subscription_acknowledge(subscription, state, position);
    if (subscription->is_resumed)
        subscription_send_gap(subscription, GAP_NO_HISTORY, position);
}

static bool has_event(const struct broker_page *page)
{
    for (size_t i = 0; i < page->count; i++)
        if (page->messages[i].origin != BROKER_BREAK)
            return true;
    return false;
}

static void start_as_located(struct replay *replay)
{
    struct subscription *subscription = replay->subscription;
    struct channel *channel = subscription->channel;
    bool is_empty = !replay->located_start;
    replay->reader.since = is_empty ? channel->position : replay->located_start;
    acknowledge(subscription, SUBSCRIPTION_REPLAYING, replay->reader.since);
    if (is_empty && channel_is_cache(channel_name(channel))) {
        subscription_send(subscription, "pusher:cache_miss", SLICE("{}"), 0);
        const struct hub_options *options = &channel->hub->options;
        if (options->cache_missed && !subscription->is_unseen)
            options->cache_missed(options->context, channel_name(channel));
    }
}

static void on_woken(struct history_reader *reader, const struct broker_page *page)
{
    struct replay *replay = container_of(reader, struct replay, reader);
    struct subscription *subscription = replay->subscription;
    if (subscription->state == SUBSCRIPTION_LOCATING || (reader->last && !reader->since)) {
        if (!page) {
            history_wait(subscription->channel, reader);
            return;
        }
        replay->located_start = has_event(page) ? page->start : 0;
        replay->located_at = subscription->channel->position;
        if (subscription->is_held) {
            subscription->state = SUBSCRIPTION_WAITING;
            return;
        }
        start_as_located(replay);
    } else if (page && page->start != reader->since) {
        jump_over_hole(replay, page->start);
    } else if (page && !page->count) {
        reader->since = page->head; /* it asked from the start, and there has been no event */
    }
    advance(replay);
}

static void read_ack(struct timer *timer);

static void on_ack_read(void *context, const char *error, const struct broker_receipt *receipt)
{
    struct ack_lookup *lookup = context;
    struct replay *replay = lookup->replay;
    lookup->is_reading = false;
    if (!replay) {
        free(lookup);
    } else if (error || !replay->subscription->channel->is_ready ||
               replay->subscription->channel->is_behind) {
        timer_start(&lookup->retry, RETRY_MS, read_ack);
    } else {
        replay->reader.since = receipt->position ? receipt->position : BROKER_START;
        end_lookup(replay);
        fanout_seal(replay->subscription->channel);
        replay_start(replay->subscription);
    }
}

static void read_ack(struct timer *timer)
{
    struct ack_lookup *lookup = container_of(timer, struct ack_lookup, retry);
    const struct channel *channel = lookup->replay->subscription->channel;
    struct broker *broker = channel_broker(channel);
    lookup->is_reading = true;
    broker->ops->read_ack(broker, channel_name(channel), slice_of(lookup->user_id), on_ack_read,
                          lookup);
}

static void follow_state(struct subscription *subscription, bool is_acknowledged)
{
    struct replay *replay = replay_of(subscription);
    list_remove(&replay->reader.link);
    end_lookup(replay);
    replay->state_reader =
        state_follow(subscription, buffer_slice(&replay->choice),
                     is_acknowledged ? 0 : replay->reader.since, is_acknowledged);
}

static void start_locating(struct subscription *subscription)
{
    /* One that starts over goes on getting what is not stored. */
    bool is_repeat = subscription->state >= SUBSCRIPTION_REPLAYING;
    subscription->state = is_repeat ? SUBSCRIPTION_REPLAYING : SUBSCRIPTION_LOCATING;
}

static void locate(struct subscription *subscription)
{
    start_locating(subscription);
    history_wait(subscription->channel, &subscription->replay->reader);
}

void replay_read_ahead(struct subscription *subscription)
{
    const struct channel *channel = subscription->channel;
    const struct replay *replay = subscription->replay;
    if (replay && replay->reader.last && !replay->reader.since && !replay->located_at &&
        channel->position && !channel->state && !subscription->membership)
        locate(subscription);
}

void replay_start(struct subscription *subscription)
{
    struct channel *channel = subscription->channel;
    struct replay *replay = subscription->replay;
    if (channel->state) {
        follow_state(subscription, false);
    } else if (!replay || !channel->position || !(replay->reader.since || replay->reader.last)) {
        subscription->is_resumed |= replay && replay->reader.since;
        keep_only_choice(subscription);
        acknowledge(subscription, SUBSCRIPTION_LIVE, channel->position);
    } else if (replay->lookup) {
        start_locating(subscription);
        read_ack(&replay->lookup->retry);
    } else if (replay->reader.since) {
        if (subscription->state == SUBSCRIPTION_WAITING &&
            member_list_must_wait(channel, replay->reader.since))
            return;
        subscription_acknowledge(subscription, SUBSCRIPTION_REPLAYING, replay->reader.since);
        advance(replay);
    } else if (replay->located_at == channel->position) {
        start_as_located(replay);
        advance(replay);
    } else {
        locate(subscription);
    }
}

void replays_detach_full(struct channel *channel, size_t bytes)
{
    fanout_seal(channel);
    list_for_each(link, &channel->receivers) {
        struct subscription *subscription = container_of(link, struct subscription, in_channel);
        if (subscription->state != SUBSCRIPTION_LIVE || !bytes ||
            subscription->subscriber->backlog.bytes + bytes <= subscribers_backlog_cap() / 2)
            continue;
        struct replay *replay = replay_of(subscription);
        replay->reader.since = channel->position;
        subscription->state = SUBSCRIPTION_REPLAYING;
        history_wait(channel, &replay->reader);
    }
}

static void wait_again(struct channel *channel)
{
    list_for_each(link, &channel->others) {
        struct subscription *subscription = container_of(link, struct subscription, in_channel);
        if (subscription->state != SUBSCRIPTION_LOCATING)
            continue;
        subscription->state = SUBSCRIPTION_WAITING;
        list_remove(&subscription->replay->reader.link);
        state_reader_free(subscription->replay->state_reader);
        subscription->replay->state_reader = NULL;
    }
}

void replays_leave_state(struct channel *channel)
{
    wait_again(channel);
    list_for_each(link, &channel->receivers) {
        struct subscription *subscription = container_of(link, struct subscription, in_channel);
        if (!subscription->replay->state_reader->is_acknowledged)
            subscription_acknowledge(subscription, SUBSCRIPTION_LIVE, 0);
        keep_only_choice(subscription);
    }
}

void replays_enter_state(struct channel *channel)
{
    wait_again(channel);
    list_for_each(link, &channel->receivers) {
        struct subscription *subscription = container_of(link, struct subscription, in_channel);
        subscription->state = SUBSCRIPTION_LIVE;
        follow_state(subscription, !subscription->is_repeated);
    }
}

void replay_continue(struct subscriber *subscriber)
{
    subscriber->may_be_replaying = false;
    list_for_each(link, &subscriber->subscriptions) {
        struct subscription *subscription = container_of(link, struct subscription, in_subscriber);
        if (!subscription->replay)
            continue;
        if (subscription->replay->state_reader) {
            if (reader_advance(subscription->replay->state_reader))
                subscriber->may_be_replaying = true;
            continue;
        }
        if (subscription->state == SUBSCRIPTION_REPLAYING && !subscription->replay->lookup &&
            !list_linked(&subscription->replay->reader.link))
            advance(subscription->replay);
    }
}
