#include "tests/unit/support/unit.h"

#include <stdio.h>

#include "base/alloc.h"
#include "channels/batch.h"
#include "server/client/cursor.h"

static uint64_t key_of(int number)
{
    char name[16];
    snprintf(name, sizeof name, "room.%d", number);
    return channel_key(slice_of(name));
}

TEST(fifty_positions_round_trip_in_under_a_kilobyte)
{
    const uint64_t now_us = 1800000000000000;
    struct positions positions = {0};
    for (int i = 0; i < 50; i++)
        positions_track(&positions, key_of(i), now_us);
    for (int i = 0; i < 60; i++)
        positions_advance(&positions, key_of(i), now_us + (uint64_t)i);

    struct buffer text = {0};
    cursor_add(&text, &(struct cursor){SLICE("token"), 7, positions_slice(&positions)});
    assert_true(text.len < 1024);
    struct cursor cursor;
    assert_true(cursor_parse(&cursor, buffer_slice(&text)));
    assert_slice(cursor.token, "token");
    assert_int_equal(cursor.number, 7);
    for (int i = 0; i < 60; i++)
        assert_int_equal(cursor_position(cursor.positions, key_of(i)),
                         i < 50 ? now_us + (uint64_t)i : 0);
    buffer_free(&text);
    free(positions.text);
}

TEST(a_cursor_stops_growing)
{
    struct positions positions = {0};
    for (int i = 0; i < 1000; i++)
        positions_track(&positions, key_of(i), 1);
    assert_true(positions.len < 2048);
    free(positions.text);
}

TEST(other_text_is_no_cursor)
{
    const char *const texts[] = {
        "", "12", "t.1", "t.x.", "t.1.short", "t t.1.", "t.1.0123456789ABCD!"};
    struct cursor cursor;
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        assert_false(cursor_parse(&cursor, slice_of(texts[i])));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fifty_positions_round_trip_in_under_a_kilobyte),
        cmocka_unit_test(a_cursor_stops_growing),
        cmocka_unit_test(other_text_is_no_cursor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
