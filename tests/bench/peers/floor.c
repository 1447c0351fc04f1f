/* The floor: the least that a server can do with plain sockets. It takes what the publisher has
 * sent, then makes one blocking send() to each subscriber of each channel that has events. It has
 * no backlog, no limits and no error handling, and its handshake satisfies only the generator. */
#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "tests/bench/websocket_frame.h"

enum {
    MAX_CHANNELS = 1 << 16,
    READ_BYTES = 4 * 1024 * 1024
};

static struct channel {
    int *subscribers;
    size_t subscriber_count;
    struct buffer frames;
} channels[MAX_CHANNELS];

/* The channel that `text` names after `prefix`: channels are called c0, c1 and so on. */
static struct channel *channel_in(struct slice text, struct slice prefix)
{
    const char *found = memmem(text.data, text.len, prefix.data, prefix.len);
    return found ? &channels[strtoul(found + prefix.len, NULL, 10) % MAX_CHANNELS] : NULL;
}

/* Returns the new connection if it is the publisher, which names no channel, or else -1. */
static int accept_client(int listener)
{
    int fd = accept(listener, NULL, NULL);
    char request[1024] = "";
    if (fd < 0 || recv(fd, request, sizeof request - 1, 0) <= 0)
        return -1;
    struct slice answer = SLICE("HTTP/1.1 101 Switching Protocols\r\n\r\n");
    send(fd, answer.data, answer.len, MSG_NOSIGNAL);
    struct channel *channel = channel_in(slice_of(request), SLICE("channel=c"));
    if (!channel)
        return fd;
    channel->subscribers =
        xrealloc(channel->subscribers, (channel->subscriber_count + 1) * sizeof(int));
    channel->subscribers[channel->subscriber_count++] = fd;
    return -1;
}

/* Returns false once the publisher has gone. */
static bool fan_out(int publisher)
{
    static struct buffer input;
    static struct channel *dirty[MAX_CHANNELS];
    ssize_t got = recv(publisher, buffer_reserve(&input, READ_BYTES), READ_BYTES, 0);
    if (got <= 0)
        return false;
    input.len += (size_t)got;

    size_t dirty_count = 0;
    struct slice rest = buffer_slice(&input);
    struct slice event;
    for (size_t len; (len = frame_read(rest, &event)); rest = slice_skip(rest, len)) {
        struct channel *channel = channel_in(event, SLICE("\"channel\":\"c"));
        if (!channel)
            errx(1, "an event names no channel");
        if (!channel->frames.len)
            dirty[dirty_count++] = channel;
        frame_write(&channel->frames, FRAME_TEXT, event, false);
    }
    buffer_drop(&input, input.len - rest.len);

    for (size_t i = 0; i < dirty_count; i++) {
        struct channel *channel = dirty[i];
        for (size_t j = 0; j < channel->subscriber_count; j++)
            send(channel->subscribers[j], channel->frames.data, channel->frames.len, MSG_NOSIGNAL);
        channel->frames.len = 0;
    }
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: %s PORT", argv[0]);
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtoul(argv[1], NULL, 10)),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int on = 1;
    if (listener < 0 || setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) ||
        bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, SOMAXCONN))
        err(1, "cannot listen");

    struct pollfd fds[] = {{listener, POLLIN, 0}, {-1, POLLIN, 0}};
    while (poll(fds, ARRAY_LEN(fds), -1) > 0) {
        if (fds[1].revents && !fan_out(fds[1].fd))
            fds[1].fd = -1;
        int publisher = fds[0].revents ? accept_client(listener) : -1;
        if (publisher >= 0)
            fds[1].fd = publisher;
    }
    err(1, "poll");
}
