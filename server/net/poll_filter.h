/* server/net/poll_filter.h: stands between lws and libuv's watching of sockets. */
#ifndef CRIER_SERVER_NET_POLL_FILTER_H
#define CRIER_SERVER_NET_POLL_FILTER_H

struct socket;

/* Names the socket that lws is adopting, and then NULL. From then on socket_on_input() is called
 * before each of lws's reads, which lws itself reports only once a head is whole. */
void poll_filter_adopting(struct socket *socket);

/* Between these two, changes to one socket's watching are only noted; the last is then made. */
void poll_filter_hold(void);
void poll_filter_release(void);

#endif
