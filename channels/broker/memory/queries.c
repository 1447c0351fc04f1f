/* The calls that only ask. Each answer is the state at the time of the call. */
#include "channels/broker/memory/state.h"

struct page_callback {
    broker_page_fn *done;
    void *context;
    struct broker_page page;
    struct broker_message messages[];
};

struct stats_callback {
    broker_stats_fn *done;
    void *context;
    size_t count;
    struct broker_channel_stats stats[];
};

struct members_callback {
    broker_members_fn *done;
    void *context;
    size_t count;
    struct broker_member members[];
};

static void deliver_page(void *data)
{
    struct page_callback *callback = data;
    callback->done(callback->context, NULL, &callback->page);
}

static void read_history(struct stored_history *history, const struct broker_query *query,
                         struct broker_message *messages, struct broker_page *page)
{
    struct history_range range = history_select(history, query);
    for (; page->count < range.count; page->count++)
        messages[page->count] = history_at(history, range.first + page->count);
    page->start = range.count ? messages[0].previous : page->head;
    if (query->since == BROKER_START && page->start == history_origin(history))
        page->start = BROKER_START;
    page->lost_until = page->start;
}

void memory_read(struct broker *broker, const struct broker_query *query, broker_page_fn *done,
                 void *context)
{
    static struct broker_message found[BROKER_PAGE_MESSAGES];
    struct memory_broker *memory = memory_broker_of(broker);
    struct stored_history *history = history_store_hold(&memory->history_store, query->channel);
    struct broker_page page = {.head = history_head(history)};
    if (history && history_limits(history)->kind == RULE_STATE) {
        page.start = history_origin(history);
        state_store_read(&memory->state_store, query, found, &page);
    } else if (history) {
        read_history(history, query, found, &page);
    }

    size_t size = sizeof(struct page_callback);
    for (size_t i = 0; i < page.count; i++)
        size += sizeof found[i] + found[i].payload.len + found[i].key.len;
    struct page_callback *callback = callback_push(&memory->callbacks, deliver_page, size);
    page.messages = callback->messages;
    *callback = (struct page_callback){done, context, page};
    char *space = (char *)(callback->messages + page.count);
    for (size_t i = 0; i < page.count; i++) {
        callback->messages[i] = found[i];
        callback->messages[i].payload = callback_copy(&space, found[i].payload);
        if (found[i].key.data)
            callback->messages[i].key = callback_copy(&space, found[i].key);
    }
    history_release(history);
}

static void deliver_stats(void *data)
{
    struct stats_callback *callback = data;
    callback->done(callback->context, NULL, callback->stats, callback->count);
}

void memory_channel_stats(struct broker *broker, const struct slice *channels, size_t count,
                          broker_stats_fn *done, void *context)
{
    struct memory_broker *memory = memory_broker_of(broker);
    size_t size = sizeof(struct stats_callback);
    for (size_t i = 0; i < count; i++)
        size += sizeof(struct broker_channel_stats) + channels[i].len;
    struct stats_callback *callback = callback_push(&memory->callbacks, deliver_stats, size);
    *callback = (struct stats_callback){done, context, count};
    char *space = (char *)(callback->stats + count);
    for (size_t i = 0; i < count; i++) {
        const struct occupancy *occupancy = occupancy_find(memory, channels[i]);
        callback->stats[i] =
            (struct broker_channel_stats){.channel = callback_copy(&space, channels[i]),
                                          .subscribers = occupancy ? occupancy->subscribers : 0,
                                          .users = occupancy ? occupancy->user_count : 0};
    }
}

void memory_list_channels(struct broker *broker, struct slice prefix, broker_stats_fn *done,
                          void *context)
{
    const struct table *known = &memory_broker_of(broker)->channels;
    struct slice *channels = xcalloc(table_count(known) + 1, sizeof *channels);
    size_t count = 0;
    table_for_each(entry, known) {
        struct slice name = table_key(entry);
        if (container_of(entry, struct occupancy, entry)->subscribers && slice_starts(name, prefix))
            channels[count++] = name;
    }
    memory_channel_stats(broker, channels, count, done, context);
    free(channels);
}

static void deliver_members(void *data)
{
    struct members_callback *callback = data;
    callback->done(callback->context, NULL, callback->members, callback->count);
}

void memory_list_members(struct broker *broker, struct slice channel, broker_members_fn *done,
                         void *context)
{
    struct memory_broker *memory = memory_broker_of(broker);
    const struct occupancy *occupancy = occupancy_find(memory, channel);
    struct members_callback *callback = callback_push(&memory->callbacks, deliver_members,
                                                      sizeof *callback + members_size(occupancy));
    callback->done = done;
    callback->context = context;
    callback->count = members_copy(occupancy, callback->members);
}
