/* The calls that only ask. Each answer is the state at the time of the call. */
#include "channels/broker/memory/state.h"

struct page_notice {
    broker_page_fn *done;
    void *context;
    struct broker_page page;
    struct broker_message messages[];
};

struct tallies_notice {
    broker_tallies_fn *done;
    void *context;
    size_t count;
    struct broker_tally tallies[];
};

struct members_notice {
    broker_members_fn *done;
    void *context;
    size_t count;
    struct broker_member members[];
};

static void deliver_page(void *data)
{
    struct page_notice *notice = data;
    notice->done(notice->context, NULL, &notice->page);
}

void memory_read(struct broker *broker, const struct broker_query *query, broker_page_fn *done,
                 void *context)
{
    struct memory_broker *memory = memory_broker_of(broker);
    struct history *history = archive_hold(&memory->archive, query->channel);
    struct history_range range = {0};
    if (history)
        range = history_select(history, query);

    struct page_notice *notice = notice_push(
        &memory->notices, deliver_page,
        sizeof *notice + range.count * sizeof(struct broker_message) + range.payload_bytes);
    char *space = (char *)(notice->messages + range.count);
    for (size_t i = 0; i < range.count; i++) {
        notice->messages[i] = history_at(history, range.first + i);
        notice->messages[i].payload = notice_copy(&space, notice->messages[i].payload);
    }
    uint64_t head = history_head(history);
    notice->done = done;
    notice->context = context;
    notice->page = (struct broker_page){.start = range.count ? notice->messages[0].previous : head,
                                        .head = head,
                                        .messages = notice->messages,
                                        .count = range.count};
    history_release(history);
}

static void deliver_tallies(void *data)
{
    struct tallies_notice *notice = data;
    notice->done(notice->context, NULL, notice->tallies, notice->count);
}

void memory_tally(struct broker *broker, const struct slice *channels, size_t count,
                  broker_tallies_fn *done, void *context)
{
    struct memory_broker *memory = memory_broker_of(broker);
    size_t size = sizeof(struct tallies_notice);
    for (size_t i = 0; i < count; i++)
        size += sizeof(struct broker_tally) + channels[i].len;
    struct tallies_notice *notice = notice_push(&memory->notices, deliver_tallies, size);
    *notice = (struct tallies_notice){done, context, count};
    char *space = (char *)(notice->tallies + count);
    for (size_t i = 0; i < count; i++) {
        const struct room *room = room_find(memory, channels[i]);
        notice->tallies[i] = (struct broker_tally){.channel = notice_copy(&space, channels[i]),
                                                   .subscribers = room ? room->subscribers : 0,
                                                   .users = room ? room->user_count : 0};
    }
}

void memory_list_channels(struct broker *broker, struct slice prefix, broker_tallies_fn *done,
                          void *context)
{
    const struct table *rooms = &memory_broker_of(broker)->rooms;
    struct slice *channels = xcalloc(table_count(rooms) + 1, sizeof *channels);
    size_t count = 0;
    table_for_each(entry, rooms) {
        struct slice name = table_key(entry);
        if (container_of(entry, struct room, entry)->subscribers && slice_starts(name, prefix))
            channels[count++] = name;
    }
    memory_tally(broker, channels, count, done, context);
    free(channels);
}

static void deliver_members(void *data)
{
    struct members_notice *notice = data;
    notice->done(notice->context, NULL, notice->members, notice->count);
}

void memory_list_members(struct broker *broker, struct slice channel, broker_members_fn *done,
                         void *context)
{
    struct memory_broker *memory = memory_broker_of(broker);
    const struct room *room = room_find(memory, channel);
    struct members_notice *notice =
        notice_push(&memory->notices, deliver_members, sizeof *notice + members_size(room));
    notice->done = done;
    notice->context = context;
    notice->count = members_copy(room, notice->members);
}
