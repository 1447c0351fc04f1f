/* What a client sends for permessage-deflate: the input as an offer, as a compressed message, and
 * as a message that must come back whole from the compressor. */
#include "server/net/deflate.h"
#include "tests/fuzz/fuzz.h"

enum {
    SMALL_LIMIT = 100
};

static void check_offer(struct slice offers)
{
    struct buffer answer = {0};
    bool has_agreed = deflate_negotiate(offers, &answer) != WEBSOCKET_UNCOMPRESSED;
    require(has_agreed == (answer.len > 0));
    require(!has_agreed || !strpbrk(buffer_text(&answer), "\r\n,"));
    buffer_free(&answer);
}

/* A lower limit cuts a good message short, and changes nothing else. */
static void check_limits(struct slice compressed)
{
    struct slice whole = inflate_message(compressed, MAX_CLIENT_MESSAGE_BYTES);
    require(whole.len <= MAX_CLIENT_MESSAGE_BYTES + 1);
    char start[SMALL_LIMIT + 1];
    size_t len = whole.len < sizeof start ? whole.len : sizeof start;
    if (whole.data)
        memcpy(start, whole.data, len);
    struct slice cut = inflate_message(compressed, SMALL_LIMIT);
    require(!whole.data || (cut.data && slice_equal(cut, (struct slice){start, len})));
}

void fuzz_inflate(struct slice input)
{
    check_offer(input);
    check_limits(input);
    struct slice again = inflate_message(deflate_message(input, false), input.len);
    require(again.data && slice_equal(again, input));
}
