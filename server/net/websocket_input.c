#include "server/net/websocket_input.h"

#include <libwebsockets.h>

#include "base/incident.h"
#include "base/utf8.h"
#include "server/net/deflate.h"
#include "server/net/net.h"
#include "server/net/socket_wait.h"

enum {
    CLOSE_BAD_FRAME = 1002,
    CLOSE_BAD_PAYLOAD = 1007,
    CLOSE_TOO_BIG = 1009,
    CLOSE_TRY_LATER = 1013,
    MAX_TOTAL_PARTIAL_BYTES = 32 * 1024 * 1024, /* of all the worker's unfinished messages */
    SMALL_MESSAGE_BYTES = 4096,                 /* what is taken even then */
    /* Deflate makes what does not shrink a little longer. */
    MAX_COMPRESSED_BYTES = MAX_CLIENT_MESSAGE_BYTES + MAX_CLIENT_MESSAGE_BYTES / 8,
    COMPRESSED = 0x40,
    MAX_CHARACTER_BYTES = 4,
};

static const char not_text[] = "a text message must be UTF-8";

/* The start of a message. lws holds the pointer, so that an idle socket needs no room for one. */
struct partial_message {
    struct buffer bytes;
    size_t announced_bytes; /* which count at once, so that few are being read at a time */
    size_t checked_bytes;   /* known to be UTF-8 */
    bool is_compressed;
    bool is_past_first_frame;
};

static size_t total_partial_bytes;

static struct partial_message *partial_of(const struct tcp_socket *tcp)
{
    return lws_get_opaque_user_data(tcp->wsi);
}

bool websocket_is_mid_message(const struct tcp_socket *tcp)
{
    return partial_of(tcp) != NULL;
}

void websocket_drop_partial(struct tcp_socket *tcp)
{
    struct partial_message *partial = partial_of(tcp);
    if (!partial)
        return;
    lws_set_opaque_user_data(tcp->wsi, NULL);
    total_partial_bytes -= partial->announced_bytes;
    buffer_free(&partial->bytes);
    free(partial);
}

void websocket_end_input(struct tcp_socket *tcp)
{
    struct socket *socket = &tcp->socket;
    tcp->has_failed = true;
    /* It may have been blocked only for a pong's sake. If it is full, the next write finds so. */
    if (!lws_partial_buffered(tcp->wsi))
        tcp->is_full = socket->is_blocked = false;
    if (socket->handler && socket->handler->input_ended)
        socket->handler->input_ended(socket->owner);
    socket_dismiss_owner(socket);
}

static void refuse(struct tcp_socket *tcp, int code, const char *reason)
{
    incident_report(METRIC_REFUSED_MESSAGES, UNKNOWN_APP, SLICE_NONE, reason);
    websocket_drop_partial(tcp);
    websocket_end_input(tcp);
    websocket_close(&tcp->socket, code, reason);
}

/* Of the latest frame that lws has begun to read. It refuses the other reserved bits itself. */
static bool has_compressed_bit(const struct tcp_socket *tcp)
{
    return lws_get_reserved_bits(tcp->wsi) & COMPRESSED;
}

static void refuse_compressed_bit(struct tcp_socket *tcp)
{
    refuse(tcp, CLOSE_BAD_FRAME, "only a message's first frame may be marked as compressed");
}

void websocket_on_pong(struct tcp_socket *tcp)
{
    tcp->has_spoken = true;
    if (has_compressed_bit(tcp) && !tcp->socket.is_finishing)
        refuse_compressed_bit(tcp);
}

void websocket_after_read(struct tcp_socket *tcp)
{
    if (has_compressed_bit(tcp) && !tcp->was_frame_compressed && !lws_is_first_fragment(tcp->wsi) &&
        !tcp->socket.is_finishing)
        refuse_compressed_bit(tcp);
}

static struct partial_message *keep_piece(struct tcp_socket *tcp, struct slice bytes,
                                          size_t announced_bytes, bool is_compressed)
{
    struct partial_message *partial = partial_of(tcp);
    if (!partial) {
        partial = xmalloc(sizeof *partial);
        *partial = (struct partial_message){.is_compressed = is_compressed};
        lws_set_opaque_user_data(tcp->wsi, partial);
        socket_set_deadline(&tcp->socket, net_options.handshake_timeout_ms);
    }
    buffer_add(&partial->bytes, bytes);
    total_partial_bytes += announced_bytes - partial->announced_bytes;
    partial->announced_bytes = announced_bytes;
    return partial;
}

/* Whether more bytes could still make it UTF-8. */
static bool is_text_so_far(struct partial_message *partial)
{
    struct slice rest = slice_skip(buffer_slice(&partial->bytes), partial->checked_bytes);
    uint32_t character;
    for (size_t len; rest.len && (len = utf8_decode(rest, &character));)
        rest = slice_skip(rest, len);
    partial->checked_bytes = partial->bytes.len - rest.len;
    if (!rest.len || rest.len >= MAX_CHARACTER_BYTES)
        return !rest.len;
    /* One of these two may follow any byte that can start a character. */
    char low[] = "\x80\x80\x80\x80", high[] = "\xbf\xbf\xbf\xbf";
    memcpy(low, rest.data, rest.len);
    memcpy(high, rest.data, rest.len);
    return utf8_decode((struct slice){low, MAX_CHARACTER_BYTES}, &character) ||
           utf8_decode((struct slice){high, MAX_CHARACTER_BYTES}, &character);
}

static void deliver(struct tcp_socket *tcp, struct slice message, bool is_compressed)
{
    if (is_compressed)
        message = inflate_message(message, MAX_CLIENT_MESSAGE_BYTES);
    if (is_compressed && !message.data) {
        refuse(tcp, CLOSE_BAD_PAYLOAD, "a compressed message cannot be inflated");
    } else if (message.len > MAX_CLIENT_MESSAGE_BYTES) {
        refuse(tcp, CLOSE_TOO_BIG, MESSAGE_TOO_LARGE);
    } else if (!tcp->is_binary && !utf8_valid(message)) {
        refuse(tcp, CLOSE_BAD_PAYLOAD, not_text);
    } else {
        tcp->has_spoken = true;
        socket_stop_waiting(&tcp->socket);
        tcp->socket.handler->received(tcp->socket.owner, message);
        websocket_drop_partial(tcp);
    }
}

void websocket_on_fragment(struct tcp_socket *tcp, struct slice bytes)
{
    if (!tcp->socket.handler || tcp->socket.is_broken)
        return;
    struct partial_message *partial = partial_of(tcp);
    tcp->was_frame_compressed = has_compressed_bit(tcp);
    if (tcp->was_frame_compressed && partial && partial->is_past_first_frame) {
        refuse_compressed_bit(tcp);
        return;
    }
    bool is_compressed = partial ? partial->is_compressed : tcp->was_frame_compressed;
    size_t limit = is_compressed ? MAX_COMPRESSED_BYTES : MAX_CLIENT_MESSAGE_BYTES;
    size_t so_far = (partial ? partial->bytes.len : 0) + bytes.len;
    size_t to_come = lws_remaining_packet_payload(tcp->wsi);
    if (so_far > limit || to_come > limit - so_far) {
        refuse(tcp, CLOSE_TOO_BIG, MESSAGE_TOO_LARGE);
        return;
    }
    size_t announced = so_far + to_come;
    if (total_partial_bytes > MAX_TOTAL_PARTIAL_BYTES && announced > SMALL_MESSAGE_BYTES &&
        announced > (partial ? partial->announced_bytes : 0)) {
        refuse(tcp, CLOSE_TRY_LATER, "too many large messages are arriving at once");
        socket_break(&tcp->socket);
        return;
    }

    tcp->is_binary = lws_frame_is_binary(tcp->wsi);
    bool is_last = !to_come && lws_is_final_fragment(tcp->wsi);
    if (partial || !is_last) {
        partial = keep_piece(tcp, bytes, announced, is_compressed);
        partial->is_past_first_frame |= !to_come;
    }
    if (is_last)
        deliver(tcp, partial ? buffer_slice(&partial->bytes) : bytes, is_compressed);
    else if (!is_compressed && !tcp->is_binary && !is_text_so_far(partial))
        refuse(tcp, CLOSE_BAD_PAYLOAD, not_text);
    else if (!to_come) /* a ping between fragments is to be answered before the message is */
        tcp_await_room(tcp);
}

bool websocket_on_close_frame(struct tcp_socket *tcp, struct slice payload)
{
    if (tcp->socket.is_finishing)
        return false;
    if (has_compressed_bit(tcp))
        refuse_compressed_bit(tcp);
    else if (payload.len == 1)
        refuse(tcp, CLOSE_BAD_FRAME, "a close frame's code has two bytes");
    else if (payload.len && !utf8_valid(slice_skip(payload, 2)))
        refuse(tcp, CLOSE_BAD_PAYLOAD, "a close frame's reason must be UTF-8");
    if (tcp->socket.is_finishing)
        return false;
    socket_dismiss_owner(&tcp->socket);
    socket_finish(&tcp->socket, CLOSE_TIMEOUT_MS, false);
    return true;
}
