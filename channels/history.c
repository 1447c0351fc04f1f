#include "channels/history.h"

#include "base/loop.h"
#include "base/memory.h"
#include "base/timer.h"
#include "channels/fanout.h"
#include "channels/messages.h"
#include "channels/names/channel_name.h"
#include "channels/read_budget.h"

enum {
    KEEP_PAGES_MS = 2000,
    MAX_KEPT_PAGES = 64,
    MAX_KEPT_BYTES = 4 * 1024 * 1024,
    RETRY_MS = 250,
};

struct page {
    struct list link;
    struct memory_cache cache;
    struct history *history;
    struct batch *batch;
    uint64_t start;
};

struct history {
    struct channel *channel; /* NULL once the channel has gone and only a read is left */
    struct list readers;
    struct list pages; /* oldest first */
    size_t page_count, page_bytes;
    struct {
        uint64_t from, until, resumes_at;
    } hole; /* the latest that a read found; other positions may be good, even earlier ones */
    struct broker_query query; /* of the read in flight */
    struct task next_read;
    struct read_request request; /* a replay's read waits for room; catching up does not */
    struct timer timer;          /* retries a read, or drops what is kept */
    void (*caught_up)(struct channel *channel);
    bool is_reading;
};

static void (*before_catch_up_page)(struct channel *channel, size_t bytes);

static void drop_page(struct memory_cache *cache)
{
    struct page *page = container_of(cache, struct page, cache);
    memory_cache_forget(cache);
    list_remove(&page->link);
    page->history->page_count--;
    page->history->page_bytes -= page->batch->text.len;
    batch_unref(page->batch);
    free(page);
}

static void drop_oldest_page(struct history *history)
{
    struct page *page = container_of(list_pop(&history->pages), struct page, link);
    drop_page(&page->cache);
}

static void keep_page(struct history *history, const struct broker_page *source)
{
    if (history->query.since && source->lost_until > history->query.since) {
        history->hole.from = history->query.since;
        history->hole.until = source->lost_until;
        history->hole.resumes_at = source->start;
    }
    if (!source->count)
        return;
    while (history->page_count >= MAX_KEPT_PAGES || history->page_bytes > MAX_KEPT_BYTES)
        drop_oldest_page(history);
    struct page *page = xmalloc(sizeof *page);
    *page = (struct page){.history = history, .batch = batch_new(), .start = source->start};
    for (size_t i = 0; i < source->count; i++)
        channel_encode(history->channel, page->batch, &source->messages[i]);
    list_append(&history->pages, &page->link);
    history->page_count++;
    history->page_bytes += page->batch->text.len;
    memory_cache_keep(&page->cache, page->batch->text.len, drop_page);
}

/* The index of the message after `position`, or the count if this page has no such message. */
static uint32_t index_after(const struct page *page, uint64_t position)
{
    const struct batch *batch = page->batch;
    if (position == page->start)
        return 0;
    uint32_t low = 0;
    for (uint32_t high = batch->count - 1; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (batch->entries[middle].position < position)
            low = middle + 1;
        else
            high = middle;
    }
    return batch->entries[low].position == position ? low + 1 : batch->count;
}

struct batch *history_find(struct channel *channel, uint64_t position, uint32_t *index)
{
    if (!channel->history)
        return NULL;
    const struct list *pages = &channel->history->pages;
    for (struct list *link = pages->prev; link != pages; link = link->prev) {
        struct page *page = container_of(link, struct page, link);
        *index = index_after(page, position);
        if (*index < page->batch->count) {
            memory_cache_keep(&page->cache, page->batch->text.len, drop_page);
            return page->batch;
        }
    }
    return NULL;
}

uint64_t history_after_hole(const struct channel *channel, uint64_t position)
{
    const struct history *history = channel->history;
    bool is_in_hole = history && position >= history->hole.from && position < history->hole.until;
    return is_in_hole ? history->hole.resumes_at : 0;
}

bool history_is_gap(const struct channel *channel, uint64_t position, uint64_t head)
{
    if (position == head || !channel_is_cache(channel_name(channel)))
        return true;
    const struct broker *broker = channel_broker(channel);
    const struct history_rule *rule = broker->ops->history_rule(broker, channel_name(channel));
    return !rule || rule->max_events > 1;
}

void history_configure(void (*before_page)(struct channel *channel, size_t bytes))
{
    before_catch_up_page = before_page;
}

static void publish_page(struct history *history, const struct broker_page *page)
{
    struct channel *channel = history->channel;
    before_catch_up_page(channel, page_payload_bytes(page));
    if (page->start != channel->position && history_is_gap(channel, page->start, page->head))
        channel_publish_gap(channel, GAP_HISTORY_LOST, page->start);
    channel->position = page->count ? page->messages[page->count - 1].position : page->head;
    for (size_t i = 0; i < page->count; i++)
        channel_publish(channel, &page->messages[i]);
    fanout_seal(
        channel); /* so that the next page, of any channel, finds this one in the backlogs */
    if (channel->position == page->head) {
        channel->is_behind = false;
        history->caught_up(channel);
    }
}

static void wake_readers(struct history *history, const struct broker_page *page)
{
    struct list woken;
    list_init(&woken);
    list_splice(&woken, &history->readers);
    for (struct list *link; (link = list_pop(&woken));) {
        struct history_reader *reader = container_of(link, struct history_reader, link);
        bool is_answered = reader->since == history->query.since &&
                           (reader->since || reader->last == history->query.last);
        reader->woken(reader, is_answered ? page : NULL);
    }
}

static void on_timer(struct timer *timer)
{
    struct history *history = container_of(timer, struct history, timer);
    if (history->is_reading || history->channel->is_behind || !list_empty(&history->readers))
        task_defer(&history->next_read);
    else
        history_free(history->channel);
}

static void on_page(void *context, const char *error, const struct broker_page *page)
{
    struct history *history = context;
    struct channel *channel = history->channel;
    history->is_reading = false;
    read_budget_end(error ? NULL : page);
    if (!channel) {
        free(history);
        return;
    }
    timer_start(&history->timer, error ? RETRY_MS : KEEP_PAGES_MS, on_timer);
    if (error || !channel->is_ready)
        return;

    if (channel->is_behind && history->query.since == channel->position)
        publish_page(history, page);
    if (!list_empty(&history->readers)) {
        keep_page(history, page);
        wake_readers(history, page);
    }
    task_defer(&history->next_read);
}

/* The reader furthest behind goes first, since its page is the likeliest to serve the others. */
static const struct history_reader *first_reader(const struct history *history)
{
    const struct history_reader *first = NULL;
    list_for_each(link, &history->readers) {
        const struct history_reader *reader = container_of(link, struct history_reader, link);
        if (!first || reader->since < first->since)
            first = reader;
    }
    return first;
}

static void start_read(struct read_request *request)
{
    struct history *history = container_of(request, struct history, request);
    struct channel *channel = history->channel;
    if (history->is_reading || !channel->is_ready)
        return;
    struct broker_query query = {.channel = channel_name(channel),
                                 .since = channel->position,
                                 .limit = BROKER_PAGE_MESSAGES};
    if (!channel->is_behind) {
        const struct history_reader *reader = first_reader(history);
        if (!reader)
            return;
        query.since = reader->since;
        query.last = reader->since ? 0 : reader->last;
    }
    history->query = query;
    history->is_reading = true;
    read_budget_begin();
    metric_add(METRIC_HISTORY_READS, 1);
    struct broker *broker = channel_broker(channel);
    broker->ops->read(broker, &query, on_page, history);
}

static void read_next(struct task *task)
{
    struct history *history = container_of(task, struct history, next_read);
    if (history->channel->is_behind)
        start_read(&history->request);
    else if (!list_empty(&history->readers))
        read_budget_request(history->channel->hub, &history->request);
}

static struct history *history_of(struct channel *channel)
{
    if (!channel->history) {
        channel->history = xmalloc(sizeof *channel->history);
        *channel->history = (struct history){
            .channel = channel, .next_read.run = read_next, .request.granted = start_read};
        list_init(&channel->history->readers);
        list_init(&channel->history->pages);
    }
    return channel->history;
}

void history_wait(struct channel *channel, struct history_reader *reader)
{
    struct history *history = history_of(channel);
    list_append(&history->readers, &reader->link);
    task_defer(&history->next_read);
}

void history_catch_up(struct channel *channel, void (*caught_up)(struct channel *channel))
{
    channel->is_behind = true;
    history_of(channel)->caught_up = caught_up;
    history_resume(channel);
}

void history_resume(struct channel *channel)
{
    if (channel->history)
        task_defer(&channel->history->next_read);
}

void history_drop_pages(struct channel *channel)
{
    while (channel->history && channel->history->page_count)
        drop_oldest_page(channel->history);
}

void history_free(struct channel *channel)
{
    struct history *history = channel->history;
    if (!history)
        return;
    channel->history = NULL;
    history->channel = NULL;
    timer_stop(&history->timer);
    task_cancel(&history->next_read);
    read_budget_cancel(channel->hub, &history->request);
    while (history->page_count)
        drop_oldest_page(history);
    if (!history->is_reading)
        free(history);
}
