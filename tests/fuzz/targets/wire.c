/* Bytes on two sockets, through HTTP, WebSocket or IRC and everything behind them. `~` ends a
 * write, and the byte after it picks the socket for the next. The sockets are pairs within this
 * process. */
#include <sys/socket.h>
#include <unistd.h>

#include <libwebsockets.h>

#include "base/alloc.h"
#include "base/loop.h"
#include "base/utf8.h"
#include "server/client/admission.h"
#include "server/http/http2_state.h"
#include "server/irc/roster.h"
#include "server/irc/transport.h"
#include "server/net/listener.h"
#include "server/worker/routes.h"
#include "tests/fuzz/fuzz.h"

enum {
    BYTES_A_TURN = 128,
    MAX_TURNS_TO_CLOSE = 1000,
    MAX_COMMAND_WAIT_MS = 50 * 1000
};

static void open_net(void)
{
    struct error error;
    struct net_options options = {.handshake_timeout_ms = 10000};
#ifndef LWS_WITHOUT_EXTENSIONS
    options.offers_compression = true;
#endif
    require(net_open(&options, &error));
    /* Until a listener has read the limit of open files, every connection is refused. */
    listener_stop(listener_start(socket(AF_UNIX, SOCK_STREAM, 0), &main_service.service));
}

static int connect_to(const struct service *service)
{
    if (!net_options.handshake_timeout_ms)
        open_net();
    require(!admission_refusal(first_app, 0));
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    net_adopt(ends[0], service);
    return ends[1];
}

/* Both sockets start with `opening`. */
static void converse(const struct service *service, struct slice opening, struct slice input,
                     void (*check)(int peer))
{
    int peers[] = {connect_to(service), connect_to(service)};
    for (size_t i = 0; opening.len && i < ARRAY_LEN(peers); i++)
        send(peers[i], opening.data, opening.len, 0);
    for (size_t turn = 0; input.len;) {
        struct slice bytes = slice_split(&input, '~');
        send(peers[turn], bytes.data, bytes.len, 0);
        fuzz_turn(3 + bytes.len / BYTES_A_TURN);
        if (input.len) {
            turn = input.data[0] & 1;
            input = slice_skip(input, 1);
        }
    }
    for (size_t i = 0; i < ARRAY_LEN(peers); i++) {
        if (check)
            check(peers[i]);
        close(peers[i]);
    }
    /* No time passes here, so a socket that is left has been forgotten, or waits for a time-out. */
    for (size_t turns = 0; sockets_open(); turns++) {
        require(turns < MAX_TURNS_TO_CLOSE);
        fuzz_turn(1);
    }
}

static void converse_over_http(struct slice opening, struct slice input)
{
    fuzz_app_open();
    converse(&main_service.service, opening, input, NULL);
    fuzz_app_close();
    require(connections_count() == 0 && requests_total_bytes() == 0);
}

void fuzz_http(struct slice input)
{
    converse_over_http(SLICE_NONE, input);
}

/* Frames, after the preface. */
void fuzz_http2(struct slice input)
{
    converse_over_http(SLICE("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"), input);
    require(http2_streams_total() == 0);
}

/* Frames, which may be compressed. */
void fuzz_websocket(struct slice input)
{
    converse_over_http(
        SLICE("GET /app/crier?channel=log HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\n"
              "Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: a\r\n"
              "Sec-WebSocket-Extensions: permessage-deflate\r\n\r\n"),
        input);
}

/* Whatever a client says, no one may get a line that is too long, or one forged inside another. */
static void check_irc_lines(int peer)
{
    static char bytes[256 * 1024];
    ssize_t len = recv(peer, bytes, sizeof bytes, 0);
    struct slice rest = {bytes, len > 0 ? (size_t)len : 0};
    while (rest.len && memchr(rest.data, '\n', rest.len)) {
        struct slice line = slice_split(&rest, '\n');
        if (slice_starts(line, SLICE("@")))
            slice_split(&line, ' ');
        require(line.len && line.len < 512 && utf8_valid(line) && !memchr(line.data, 0, line.len));
        require(memchr(line.data, '\r', line.len) == line.data + line.len - 1);
    }
}

void fuzz_irc(struct slice input)
{
    fuzz_app_open();
    irc_roster_open();
    converse(&irc_service, SLICE_NONE, input, check_irc_lines);
    /* The lines of a client that has gone are still carried out, and NICK may wait for a timer. */
    for (uint64_t start_ms = loop_now_ms(); connections_count(); fuzz_turn(1))
        require(loop_now_ms() - start_ms < MAX_COMMAND_WAIT_MS);
    irc_roster_close();
    fuzz_app_close();
}
