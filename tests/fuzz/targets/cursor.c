/* Cursors, and the ids of events and sockets. */
#include "server/client/cursor.h"
#include "base/alloc.h"
#include "channels/event.h"
#include "tests/fuzz/fuzz.h"

static void check_ids(struct slice text)
{
    char storage[SOCKET_ID_BYTES];
    uint64_t id = socket_id_parse(text), position;
    require(socket_id_parse(socket_id_format(id, storage)) == id);
    if (!position_parse(text, &position))
        return;
    struct positions positions = {0};
    positions_track(&positions, position, 1);
    positions_advance(&positions, position, position);
    require(cursor_position(positions_slice(&positions), position) == position);
    free(positions.text);
}

void fuzz_cursor(struct slice input)
{
    check_ids(input);
    struct cursor cursor, again;
    if (!cursor_parse(&cursor, input))
        return;
    /* The number stands in for a channel, so that one in the cursor can be found. */
    require(cursor_position(cursor.positions, cursor.number) < (uint64_t)1 << 54);

    struct buffer text = {0};
    cursor_add(&text, &cursor);
    require(cursor_parse(&again, buffer_slice(&text)) && again.number == cursor.number);
    require(slice_equal(again.token, cursor.token));
    require(slice_equal(again.positions, cursor.positions));
    buffer_free(&text);
}
