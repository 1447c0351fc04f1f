#include "channels/broker/redis/chain.h"

#include "base/alloc.h"
#include "tests/unit/support/unit.h"

#define HOUR UINT64_C(3600000000)
#define NOON (1000 * HOUR)

static struct redis_all_gaps all;
static struct redis_gaps gaps, elsewhere;
static struct redis_chain chain;
static struct buffer entries, storage;

static int reset(void **state)
{
    (void)state;
    free(all.before_arrival);
    all.before_arrival = NULL;
    gaps = elsewhere = (struct redis_gaps){.all = &all};
    list_init(&all.shards);
    list_append(&all.shards, &gaps.link);
    list_append(&all.shards, &elsewhere.link);
    chain = (struct redis_chain){.now = NOON + 900,
                                 .epoch = NOON - 50 * HOUR + 7,
                                 .known_since = NOON - 24 * HOUR + 900,
                                 .gaps = &gaps,
                                 .slot = 5};
    buffer_free(&entries);
    buffer_free(&storage);
    return 0;
}

/* As lua/history.lua does. */
static void store(uint64_t position)
{
    buffer_add(&entries, SLICE("\xff\0"));
    envelope_add_number(&entries, position);
    envelope_add_number(&entries, chain.stored ? chain.stored : chain.known_since);
    if (!chain.stored)
        entries.data[entries.len - 8] |= '\x80';
    envelope_add_number(&entries, 0);
    buffer_add(&entries, SLICE("\0\0\0\0"));
    chain.stored = position;
}

/* The page must be an unbroken chain. */
static struct broker_page read_since(uint64_t since)
{
    struct slice rest = buffer_slice(&entries), after = rest;
    for (struct envelope entry; envelope_take(&after, &entry) && entry.message.position <= since;)
        rest = after;
    struct broker_page page = {.head = redis_chain_head(&chain, 0)};
    storage.len = 0;
    assert_true(redis_chain_history_page(
        &chain, &(struct broker_query){.since = since, .limit = 99}, rest, &storage, &page));
    uint64_t end = page.start;
    for (size_t i = 0; i < page.count; end = page.messages[i++].position)
        assert_int_equal(page.messages[i].previous, end);
    assert_true(!page.count || end == page.head);
    return page;
}

static bool is_whole(uint64_t since)
{
    return read_since(since).start == since;
}

TEST(an_envelope_is_whole_or_refused)
{
    envelope_wrap(&entries, BROKER_FROM_CLIENT, SLICE("payload"));
    struct envelope envelope;
    for (size_t len = 0; len < entries.len; len++)
        assert_false(envelope_take(&(struct slice){entries.data, len}, &envelope));
    struct slice whole = buffer_slice(&entries);
    assert_true(envelope_take(&whole, &envelope) && !whole.len);
    assert_int_equal(envelope.message.origin, BROKER_FROM_CLIENT);
    assert_true(slice_is(envelope.message.payload, "payload"));
}

TEST(a_time_id_is_good_only_while_an_event_after_it_would_have_left_a_head)
{
    assert_int_equal(redis_chain_head(&chain, 0), NOON);
    assert_int_equal(redis_chain_head(&chain, NOON - 23 * HOUR), NOON - 23 * HOUR);
    for (int round = 0; round < 2; round++) {
        assert_true(is_whole(NOON - 23 * HOUR));
        assert_false(is_whole(NOON - 24 * HOUR));
        assert_false(is_whole(chain.epoch));
        assert_false(is_whole(NOON - 5));
        assert_false(is_whole(NOON + HOUR));
        if (!round)
            store(NOON + 100);
    }
}

TEST(a_time_id_from_before_a_flush_is_a_loss)
{
    chain.epoch = NOON + 10;
    assert_int_equal(redis_chain_head(&chain, NOON), chain.epoch);
    assert_false(is_whole(NOON));
    store(NOON + 100);
    assert_false(is_whole(NOON));
    assert_true(is_whole(chain.epoch));
}

TEST(a_gap_stands_at_its_time_in_the_channels_of_its_slots)
{
    char *text =
        xasprintf("%llu 0 16383,%llu 6 9,%llu 5 5,", NOON + 150ULL, NOON + 250ULL, NOON + 350ULL);
    redis_gaps_parse(&gaps, slice_of(text));
    free(text);
    assert_int_equal(read_since(NOON).messages[0].origin, BROKER_BREAK);
    for (uint64_t position = NOON + 100; position <= NOON + 300; position += 100)
        store(position);

    static const uint64_t expected[] = {100, 150, 200, 300, 350};
    for (size_t first = 0; first <= ARRAY_LEN(expected); first++) {
        uint64_t since = NOON + (first ? expected[first - 1] : 0);
        struct broker_page page = read_since(since);
        assert_int_equal(page.start, since);
        assert_int_equal(page.count, ARRAY_LEN(expected) - first);
        for (size_t i = 0; i < page.count; i++) {
            assert_int_equal(page.messages[i].position, NOON + expected[first + i]);
            assert_int_equal(page.messages[i].origin == BROKER_BREAK,
                             expected[first + i] % 100 != 0);
        }
    }
    assert_false(is_whole(NOON + 250));
}

static void set_gap(struct redis_gaps *shard, uint64_t time)
{
    shard->count = 1;
    shard->items[0] = (struct redis_gap){.time = time, .last_slot = 16383};
}

TEST(another_shards_gap_counts_only_before_an_own_gap_or_an_arrival)
{
    store(NOON + 100);
    store(NOON + 200);
    set_gap(&elsewhere, NOON + 150);
    assert_int_equal(read_since(NOON + 100).count, 1);
    set_gap(&gaps, NOON + 50);
    assert_int_equal(read_since(NOON + 100).count, 1);

    set_gap(&gaps, NOON + 250);
    assert_int_equal(read_since(NOON + 100).messages[0].position, NOON + 150);
    gaps.count = 0;
    assert_true(redis_gaps_note_arrival(&gaps, chain.slot));
    assert_int_equal(read_since(NOON + 100).messages[0].position, NOON + 150);
    assert_true(is_whole(NOON + 150));

    set_gap(&elsewhere, NOON + 300);
    assert_int_equal(redis_chain_head(&chain, 0), NOON + 200);
}

TEST(only_a_state_with_no_change_has_a_later_head)
{
    struct broker_page page = {.head = redis_chain_head(&chain, NOON - HOUR)};
    assert_int_equal(page.head, NOON - HOUR);
    assert_true(redis_chain_state_page(&chain, SLICE(""), &storage, &page));
    assert_int_equal(page.later_head, NOON);
    page.head = chain.stored = NOON - 5;
    assert_true(redis_chain_state_page(&chain, SLICE(""), &storage, &page));
    assert_int_equal(page.later_head, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(only_a_state_with_no_change_has_a_later_head, reset, reset),
        cmocka_unit_test_setup_teardown(an_envelope_is_whole_or_refused, reset, reset),
        cmocka_unit_test_setup_teardown(
            a_time_id_is_good_only_while_an_event_after_it_would_have_left_a_head, reset, reset),
        cmocka_unit_test_setup_teardown(a_time_id_from_before_a_flush_is_a_loss, reset, reset),
        cmocka_unit_test_setup_teardown(a_gap_stands_at_its_time_in_the_channels_of_its_slots,
                                        reset, reset),
        cmocka_unit_test_setup_teardown(
            another_shards_gap_counts_only_before_an_own_gap_or_an_arrival, reset, reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
