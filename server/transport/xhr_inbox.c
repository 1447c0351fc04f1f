#include "server/transport/xhr_inbox.h"

#include "base/rawjson.h"
#include "server/net/websocket.h"
#include "server/pusher/commands.h"

enum {
    REORDER_WAIT_MS = 50,
    MAX_WAITING_BYTES = 128 * 1024
};

struct send {
    struct list link;
    uint64_t serial;
    size_t len;
    char text[];
};

void xhr_inbox_init(struct xhr_inbox *inbox, struct connection *connection, uint64_t serial)
{
    *inbox = (struct xhr_inbox){.connection = connection, .last_serial = serial};
    list_init(&inbox->waiting);
}

static void deliver(struct connection *connection, struct slice messages)
{
    struct buffer storage = {0};
    struct slice item;
    size_t count = 0;
    for (; !connection_is_closed(connection) && rawjson_next_item(&messages, &item); count++) {
        struct slice message = rawjson_text(item, &storage);
        if (message.len > MAX_CLIENT_MESSAGE_BYTES)
            connection_send_error(connection, 0, MESSAGE_TOO_LARGE);
        else
            command_receive(connection, message);
    }
    if (!count && !connection_is_closed(connection))
        subscriber_send(&connection->subscriber, SLICE(""));
    buffer_free(&storage);
}

static void on_waited(struct timer *timer);

static void release(struct xhr_inbox *inbox, bool despite_holes)
{
    while (!list_empty(&inbox->waiting)) {
        uint64_t serial = container_of(inbox->waiting.next, struct send, link)->serial;
        if (!despite_holes && serial > inbox->last_serial + 1) {
            if (!timer_running(&inbox->timer))
                timer_start(&inbox->timer, REORDER_WAIT_MS, on_waited);
            return;
        }
        struct send *send = container_of(list_pop(&inbox->waiting), struct send, link);
        inbox->bytes -= sizeof *send + send->len;
        if (serial > inbox->last_serial)
            inbox->last_serial = serial;
        deliver(inbox->connection, (struct slice){send->text, send->len});
        free(send);
    }
    timer_stop(&inbox->timer);
}

static void on_waited(struct timer *timer)
{
    release(container_of(timer, struct xhr_inbox, timer), true);
}

void xhr_inbox_add(struct xhr_inbox *inbox, uint64_t serial, struct slice messages)
{
    struct send *send = xmalloc(sizeof *send + messages.len);
    *send = (struct send){.serial = serial, .len = messages.len};
    memcpy(send->text, messages.data, messages.len);
    inbox->bytes += sizeof *send + send->len;

    struct list *later = &inbox->waiting;
    while (later->prev != &inbox->waiting &&
           container_of(later->prev, struct send, link)->serial > serial)
        later = later->prev;
    list_append(later, &send->link);
    release(inbox, inbox->bytes > MAX_WAITING_BYTES);
}

void xhr_inbox_clear(struct xhr_inbox *inbox)
{
    timer_stop(&inbox->timer);
    for (struct list *link; (link = list_pop(&inbox->waiting));)
        free(container_of(link, struct send, link));
}
