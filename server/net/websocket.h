/* server/net/websocket.h: WebSocket messages over a socket. lws parses what comes in; what goes out
 * is framed here, so that many sockets can share the bytes. */
#ifndef CRIER_SERVER_NET_WEBSOCKET_H
#define CRIER_SERVER_NET_WEBSOCKET_H

#include "server/net/socket.h"

enum {
    MAX_CLIENT_MESSAGE_BYTES = 65536
};
#define MESSAGE_TOO_LARGE "a client's message may be 65536 bytes at most"

enum websocket_opcode {
    WEBSOCKET_TEXT = 1,
    WEBSOCKET_BINARY = 2,
    WEBSOCKET_CLOSE = 8,
    WEBSOCKET_PING = 9,
};

void websocket_add_frame(struct buffer *out, enum websocket_opcode opcode, struct slice payload);

void websocket_ping(struct socket *socket);

/* Sends a close frame and gives the socket up. */
void websocket_close(struct socket *socket, int code, const char *reason);

/* lws's callbacks, for server/net/net.c. The last says whether lws should answer the frame. */
void websocket_on_fragment(struct socket *socket, struct slice bytes);
void websocket_drop_partial(struct socket *socket);
bool websocket_on_close_frame(struct socket *socket);

#endif
