#include "server/net/deflate.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    LEVEL = 3,
    MEMORY_LEVEL = 8,
    MIN_WINDOW_BITS = 8,
    FLUSH_BYTES = 16,      /* more than deflateBound() allows for */
    MAX_FINAL_BLOCKS = 16, /* in a message, since each costs a copy of the window */
    BETWEEN_BLOCKS = 128,  /* in `data_type` */
};

/* Every flush ends with these, so they are not sent. */
static const struct slice flush_marker = {"\0\0\xff\xff", 4};

static z_stream compressor, inflater;
static struct buffer deflated, inflated;

enum parameter {
    SERVER_NO_CONTEXT_TAKEOVER,
    CLIENT_NO_CONTEXT_TAKEOVER,
    SERVER_MAX_WINDOW_BITS,
    CLIENT_MAX_WINDOW_BITS,
    PARAMETER_COUNT
};

struct offer {
    bool has[PARAMETER_COUNT];
    uint64_t server_window_bits;
};

static bool read_parameter(struct offer *offer, struct slice value)
{
    static const char *const names[] = {"server_no_context_takeover", "client_no_context_takeover",
                                        "server_max_window_bits", "client_max_window_bits"};
    struct slice name = slice_trim(slice_split(&value, '='));
    size_t which = 0;
    while (which < PARAMETER_COUNT && !slice_is_nocase(name, names[which]))
        which++;
    if (which == PARAMETER_COUNT || offer->has[which])
        return false;
    offer->has[which] = true;
    if (!value.data)
        return which != SERVER_MAX_WINDOW_BITS;

    value = slice_trim(value);
    if (slice_take(&value, SLICE("\"")))
        value = slice_split(&value, '"');
    uint64_t bits = 0;
    bool is_valid = slice_to_u64(value, &bits) && bits >= MIN_WINDOW_BITS && bits <= MAX_WBITS;
    if (which == SERVER_MAX_WINDOW_BITS)
        offer->server_window_bits = bits;
    return is_valid && which >= SERVER_MAX_WINDOW_BITS;
}

static bool read_offer(struct offer *offer, struct slice text)
{
    *offer = (struct offer){.server_window_bits = MAX_WBITS};
    bool is_good = slice_is_nocase(slice_trim(slice_split(&text, ';')), "permessage-deflate");
    while (is_good && text.data)
        is_good = read_parameter(offer, slice_split(&text, ';'));
    return is_good;
}

enum websocket_compression deflate_negotiate(struct slice offers, struct buffer *answer)
{
    struct offer offer;
    do {
        if (!offers.data)
            return WEBSOCKET_UNCOMPRESSED;
    } while (!read_offer(&offer, slice_split(&offers, ',')));

    buffer_add(answer, SLICE("permessage-deflate; client_no_context_takeover"));
    if (offer.has[SERVER_NO_CONTEXT_TAKEOVER])
        buffer_add(answer, SLICE("; server_no_context_takeover"));
    if (offer.has[SERVER_MAX_WINDOW_BITS]) {
        buffer_add(answer, SLICE("; server_max_window_bits="));
        buffer_add_u64(answer, offer.server_window_bits);
    }
    if (offer.server_window_bits < MAX_WBITS)
        return WEBSOCKET_SMALL_WINDOW;
    return offer.has[SERVER_NO_CONTEXT_TAKEOVER] ? WEBSOCKET_DEFLATE_ALONE
                                                 : WEBSOCKET_DEFLATE_CHAINED;
}

struct slice deflate_message(struct slice message, bool is_chained)
{
    if (!compressor.state && deflateInit2(&compressor, LEVEL, Z_DEFLATED, -MAX_WBITS, MEMORY_LEVEL,
                                          Z_DEFAULT_STRATEGY) != Z_OK)
        abort();
    if (!is_chained)
        deflateReset(&compressor);
    /* zlib would refuse to flush twice with nothing between. */
    if (!message.len)
        return SLICE("\0");
    size_t room = deflateBound(&compressor, message.len) + FLUSH_BYTES;
    compressor.next_in = (const Bytef *)message.data;
    compressor.avail_in = (uInt)message.len;
    compressor.next_out = (Bytef *)buffer_reserve(&deflated, room);
    compressor.avail_out = (uInt)room;
    if (deflate(&compressor, Z_SYNC_FLUSH) != Z_OK || !compressor.avail_out)
        abort();
    return (struct slice){deflated.data, room - compressor.avail_out - flush_marker.len};
}

static int inflate_part(struct slice part)
{
    inflater.next_in = (const Bytef *)part.data;
    inflater.avail_in = (uInt)part.len;
    return part.len ? inflate(&inflater, Z_SYNC_FLUSH) : Z_OK;
}

/* zlib stops at a block that is marked as final, but RFC 7692 lets a message go on after one. */
static int inflate_past_final_block(void)
{
    const Bytef *text = (const Bytef *)inflated.data;
    inflateReset(&inflater);
    inflateSetDictionary(&inflater, text, (uInt)(inflater.next_out - text));
    return inflate(&inflater, Z_SYNC_FLUSH);
}

struct slice inflate_message(struct slice compressed, size_t max_bytes)
{
    if (!inflater.state && inflateInit2(&inflater, -MAX_WBITS) != Z_OK)
        abort();
    inflateReset(&inflater);
    size_t room = max_bytes + 1;
    inflater.next_out = (Bytef *)buffer_reserve(&inflated, room);
    inflater.avail_out = (uInt)room;
    int outcome = inflate_part(compressed);
    for (int finals = 1; outcome == Z_STREAM_END && inflater.avail_in && inflater.avail_out;
         finals++)
        outcome = finals < MAX_FINAL_BLOCKS ? inflate_past_final_block() : Z_DATA_ERROR;
    if (outcome == Z_OK && inflater.avail_out && compressed.len) {
        outcome = inflate_part(flush_marker);
        /* zlib would wait for the rest of a message that was cut short. */
        if (outcome == Z_OK && inflater.avail_out && !(inflater.data_type & BETWEEN_BLOCKS))
            outcome = Z_DATA_ERROR;
    }
    if (outcome != Z_OK && outcome != Z_STREAM_END)
        return SLICE_NONE;
    return (struct slice){inflated.data, room - inflater.avail_out};
}

void deflate_close(void)
{
    if (compressor.state)
        deflateEnd(&compressor);
    if (inflater.state)
        inflateEnd(&inflater);
    buffer_free(&deflated);
    buffer_free(&inflated);
}
