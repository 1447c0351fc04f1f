#include "server/http/keep_alive.h"

#include "server/net/socket_wait.h"
#include "server/net/tcp.h"

enum {
    /* Longer than load balancers keep an idle connection, so that they close first. */
    KEEP_ALIVE_MS = 75000,
    SLOWEST_READER_BYTES_A_MS = 8,
};

/* A peer that is behind must empty its own buffer before it takes any more. */
static uint64_t reading_ms(const struct socket *socket)
{
    size_t unsent = socket->is_broken ? 0 : tcp_unsent_bytes(socket);
    return unsent ? (unsent + SOCKET_WRITE_BYTES) / SLOWEST_READER_BYTES_A_MS : 0;
}

void keep_alive_wait(struct socket *socket)
{
    bool is_sending = socket_is_blocked(socket);
    if (!socket->wait)
        socket_set_deadline(socket, KEEP_ALIVE_MS + (is_sending ? reading_ms(socket) : 0));
    if (is_sending)
        socket_set_sending(socket);
    else
        socket_set_idle(socket);
}

void keep_alive_end(struct socket *socket, bool is_for_room)
{
    socket_finish(socket, CLOSE_TIMEOUT_MS, true);
    if (is_for_room) {
        if (socket_is_blocked(socket))
            socket_break(socket);
        else
            tcp_close(tcp_of(socket));
        return;
    }
    socket_set_deadline(socket, CLOSE_TIMEOUT_MS + reading_ms(socket));
    if (socket_is_blocked(socket))
        socket_set_sending(socket);
}
