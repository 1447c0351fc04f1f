/* server/net/websocket_input.h: makes whole, checked messages of the pieces that lws reads. */
#ifndef CRIER_SERVER_NET_WEBSOCKET_INPUT_H
#define CRIER_SERVER_NET_WEBSOCKET_INPUT_H

#include "server/net/tcp.h"
#include "server/net/websocket.h"

/* lws's callbacks. The second says whether lws should answer the frame. */
void websocket_on_fragment(struct tcp_socket *tcp, struct slice bytes);
bool websocket_on_close_frame(struct tcp_socket *tcp, struct slice payload);
void websocket_on_pong(struct tcp_socket *tcp);
void websocket_drop_partial(struct tcp_socket *tcp);

/* lws reports no ping and no empty pong. So this judges the last frame of a read by what lws has
 * kept of it, which tells nothing if the data frame before it was compressed. */
void websocket_after_read(struct tcp_socket *tcp);

/* No more frames are read. The owner may answer the earlier ones, and is then dismissed. */
void websocket_end_input(struct tcp_socket *tcp);

bool websocket_is_mid_message(const struct tcp_socket *tcp);

#endif
