/* Bytes on two sockets, through libwebsockets and everything behind it. `~` ends a write, and the
 * byte after it picks the socket for the next. The sockets are pairs within this process. */
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "server/client/connection.h"
#include "server/net/net.h"
#include "server/routes.h"
#include "tests/fuzz/fuzz.h"

enum {
    BYTES_A_TURN = 128,
    MAX_TURNS_TO_CLOSE = 1000
};

static int connect_to(const struct service *service)
{
    static bool is_open;
    struct error error;
    if (!is_open)
        require(net_open(
            &(struct net_options){.handshake_timeout_ms = 10000, .max_unsent_bytes = SIZE_MAX},
            &error));
    is_open = true;
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    net_adopt(ends[0], service);
    return ends[1];
}

static void converse(const struct service *service, struct slice input)
{
    int peers[] = {connect_to(service), connect_to(service)};
    for (size_t turn = 0; input.len;) {
        struct slice bytes = slice_split(&input, '~');
        send(peers[turn], bytes.data, bytes.len, 0);
        fuzz_turn(3 + bytes.len / BYTES_A_TURN);
        if (input.len) {
            turn = input.data[0] & 1;
            input = slice_skip(input, 1);
        }
    }
    for (size_t i = 0; i < ARRAY_LEN(peers); i++)
        close(peers[i]);
    /* No time passes here, so a socket that is left has been forgotten, or waits for a time-out. */
    for (size_t turns = 0; sockets_open(); turns++) {
        require(turns < MAX_TURNS_TO_CLOSE);
        fuzz_turn(1);
    }
}

void fuzz_http(struct slice input)
{
    fuzz_app_open();
    converse(&main_service, input);
    fuzz_app_close();
    require(connections_count() == 0);
}
