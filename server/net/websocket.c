#include "server/net/websocket.h"

#include <libwebsockets.h>

#include "base/utf8.h"
#include "server/net/net.h"

enum {
    MAX_REASON_BYTES = 123,
    CLOSE_TOO_BIG = 1009
};

static void add_big_endian(struct buffer *out, uint64_t value, unsigned bytes)
{
    while (bytes--)
        buffer_add_char(out, (char)(value >> (8 * bytes)));
}

void websocket_add_frame(struct buffer *out, enum websocket_opcode opcode, struct slice payload)
{
    enum {
        FINAL = 0x80,
        HAS_16_BITS = 126,
        HAS_64_BITS = 127
    };
    buffer_add_char(out, (char)(FINAL | opcode));
    if (payload.len < HAS_16_BITS) {
        buffer_add_char(out, (char)payload.len);
    } else {
        bool is_long = payload.len > UINT16_MAX;
        buffer_add_char(out, is_long ? HAS_64_BITS : HAS_16_BITS);
        add_big_endian(out, payload.len, is_long ? 8 : 2);
    }
    buffer_add(out, payload);
}

void websocket_ping(struct socket *socket)
{
    static struct buffer frame;
    /* lws reports a pong only if it has a payload. */
    if (!frame.len)
        websocket_add_frame(&frame, WEBSOCKET_PING, SLICE("."));
    socket_write(socket, buffer_slice(&frame));
}

/* lws sends its own close frame only when asked from within a read, so this writes one. */
void websocket_close(struct socket *socket, int code, const char *reason)
{
    struct buffer payload = {0}, frame = {0};
    add_big_endian(&payload, (uint64_t)code, 2);
    buffer_add(&payload, utf8_truncate(slice_of(reason), MAX_REASON_BYTES));
    if (!utf8_valid(slice_skip(buffer_slice(&payload), 2)))
        payload.len = 2;
    websocket_add_frame(&frame, WEBSOCKET_CLOSE, buffer_slice(&payload));
    socket_write(socket, buffer_slice(&frame));
    buffer_free(&frame);
    buffer_free(&payload);
    socket_finish(socket, FAREWELL_PATIENCE_MS, false);
}

/* lws reads one small buffer a turn, so on a busy worker a long message would take many seconds. */
static void read_on(struct task *task)
{
    socket_prompt(container_of(task, struct partial_message, read_on)->socket, LWS_POLLIN);
}

void websocket_on_fragment(struct socket *socket, struct slice bytes)
{
    if (!socket->handler || socket->is_broken)
        return;
    struct partial_message *partial = socket->partial;
    size_t to_come = lws_remaining_packet_payload(socket->wsi);
    size_t room = MAX_CLIENT_MESSAGE_BYTES - (partial ? partial->bytes.len : 0);
    if (bytes.len > room || to_come > room - bytes.len) {
        socket_dismiss_owner(socket);
        websocket_close(socket, CLOSE_TOO_BIG, MESSAGE_TOO_LARGE);
        return;
    }

    bool is_last = !to_come && lws_is_final_fragment(socket->wsi);
    if (!is_last && !partial) {
        partial = socket->partial = xmalloc(sizeof *partial);
        *partial = (struct partial_message){.read_on.run = read_on, .socket = socket};
        socket_set_deadline(socket, net_options.handshake_timeout_ms);
    }
    if (partial)
        buffer_add(&partial->bytes, bytes);
    if (!is_last) {
        if (bytes.len)
            task_defer(&partial->read_on);
        return;
    }

    socket->partial = NULL;
    socket->has_spoken = true;
    socket->is_binary = lws_frame_is_binary(socket->wsi);
    timer_stop(&socket->deadline);
    socket->handler->received(socket->owner, partial ? buffer_slice(&partial->bytes) : bytes);
    partial_message_free(partial);
}

bool websocket_on_close_frame(struct socket *socket)
{
    if (socket->is_finishing)
        return false;
    socket_dismiss_owner(socket);
    socket_finish(socket, FAREWELL_PATIENCE_MS, false);
    return true;
}
