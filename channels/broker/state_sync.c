#include "channels/broker/state_sync.h"

#include "base/metrics.h"
#include "base/timer.h"

enum {
    RETRY_MS = 250
};

struct state_sync {
    struct broker *broker;
    struct slice channel;
    const struct state_sync_listener *listener; /* NULL once freed, while a read is left */
    const struct state_sync_pacer *pacer;
    void *owner;
    struct broker_subscription *subscription; /* NULL if that is the owner's */
    struct timer retry;
    uint64_t position;
    uint64_t later_head; /* as in the page of the latest confirmation */
    /* A load reads the keys up to `load_end`. Later changes come live. */
    uint64_t loaded_to, load_end;
    bool is_ready, is_loading, is_reading;
    bool is_read_outdated; /* the read in flight was started for an earlier need */
    bool wants_confirmation;
};

static void on_page(void *context, const char *error, const struct broker_page *page);

static bool needs_read(const struct state_sync *sync)
{
    return !sync->is_reading && sync->is_ready && (sync->is_loading || sync->wants_confirmation);
}

bool state_sync_read(struct state_sync *sync)
{
    if (!needs_read(sync))
        return false;
    sync->is_reading = true;
    sync->is_read_outdated = false;
    metric_add(METRIC_HISTORY_READS, 1);
    struct broker_query query = {.channel = sync->channel,
                                 .since = sync->is_loading ? sync->loaded_to : sync->position,
                                 .limit = sync->is_loading ? BROKER_PAGE_MESSAGES : 1};
    sync->broker->ops->read(sync->broker, &query, on_page, sync);
    return true;
}

static void read_next(struct state_sync *sync)
{
    if (!sync->pacer)
        state_sync_read(sync);
    else if (needs_read(sync))
        sync->pacer->wants_read(sync->owner);
}

static void on_retry(struct timer *timer)
{
    read_next(container_of(timer, struct state_sync, retry));
}

static void start_load(struct state_sync *sync, uint64_t head)
{
    sync->listener->reset(sync->owner);
    sync->position = sync->load_end = head;
    sync->loaded_to = 0;
    sync->is_loading = sync->is_read_outdated = true;
    read_next(sync);
}

static void load_page(struct state_sync *sync, const struct broker_page *page)
{
    size_t taken = 0;
    for (; taken < page->count && page->messages[taken].position <= sync->load_end; taken++) {
        sync->loaded_to = page->messages[taken].position;
        sync->listener->changed(sync->owner, &page->messages[taken]);
    }
    sync->is_loading = page->has_more && taken == page->count;
    if (!sync->is_loading)
        sync->listener->loaded(sync->owner, page);
}

static void on_page(void *context, const char *error, const struct broker_page *page)
{
    struct state_sync *sync = context;
    sync->is_reading = false;
    if (sync->pacer)
        sync->pacer->read_ended(error ? NULL : page);
    if (!sync->listener) {
        free(sync);
        return;
    }
    if (error) {
        timer_start(&sync->retry, RETRY_MS, on_retry);
        return;
    }
    if (!sync->is_ready || sync->is_read_outdated) {
        /* It is asked again. */
    } else if (page->head != sync->position) {
        start_load(sync, page->head);
    } else if (sync->is_loading) {
        load_page(sync, page);
    } else {
        sync->wants_confirmation = false;
        sync->later_head = page->later_head;
        sync->listener->confirmed(sync->owner);
    }
    read_next(sync);
}

void state_sync_on_ready(struct state_sync *sync, uint64_t head)
{
    sync->is_ready = true;
    if (head != sync->position)
        start_load(sync, head);
    read_next(sync);
}

void state_sync_on_interrupted(struct state_sync *sync)
{
    sync->is_ready = false;
    sync->is_read_outdated = true;
}

void state_sync_on_message(struct state_sync *sync, const struct broker_message *message)
{
    if (!message->position)
        return;
    if (message->previous != sync->position || message->origin == BROKER_CLEARED) {
        start_load(sync, message->position);
    } else {
        sync->position = message->position;
        sync->listener->changed(sync->owner, message);
    }
}

struct state_sync *state_sync_new(struct broker *broker, struct slice channel,
                                  const struct state_sync_listener *listener,
                                  const struct state_sync_pacer *pacer, void *owner)
{
    struct state_sync *sync = xmalloc(sizeof *sync);
    *sync = (struct state_sync){
        .broker = broker, .channel = channel, .listener = listener, .pacer = pacer, .owner = owner};
    return sync;
}

static void on_ready(void *sync, const struct broker_snapshot *snapshot)
{
    state_sync_on_ready(sync, snapshot->head);
}

static void on_interrupted(void *sync)
{
    state_sync_on_interrupted(sync);
}

static void on_message(void *sync, const struct broker_message *message)
{
    state_sync_on_message(sync, message);
}

struct state_sync *state_sync_subscribe(struct broker *broker, struct slice channel,
                                        const struct state_sync_listener *listener, void *owner)
{
    static const struct broker_listener own = {
        .ready = on_ready, .interrupted = on_interrupted, .message = on_message};
    struct state_sync *sync = state_sync_new(broker, channel, listener, NULL, owner);
    sync->subscription = broker->ops->subscribe(broker, channel, &own, sync);
    return sync;
}

void state_sync_free(struct state_sync *sync)
{
    if (!sync)
        return;
    if (sync->subscription)
        sync->broker->ops->unsubscribe(sync->broker, sync->subscription);
    timer_stop(&sync->retry);
    sync->listener = NULL;
    if (!sync->is_reading)
        free(sync);
}

bool state_sync_is_live(const struct state_sync *sync)
{
    return sync->is_ready && !sync->is_loading;
}

uint64_t state_sync_position(const struct state_sync *sync)
{
    return sync->position;
}

bool state_sync_has_reached(const struct state_sync *sync, uint64_t position)
{
    return position <= sync->position || position <= sync->later_head;
}

void state_sync_confirm(struct state_sync *sync)
{
    sync->wants_confirmation = true;
    sync->is_read_outdated |= !sync->is_loading;
    read_next(sync);
}
