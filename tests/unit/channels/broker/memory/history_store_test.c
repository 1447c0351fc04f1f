#include "channels/broker/memory/history_store.h"

#include <stdio.h>

#include "tests/unit/support/unit.h"

enum {
    MAX_BYTES = 64 * 1024,
    MAX_IDLE_HEADS = 20,
    BRIEF_MS = 20
};

static struct history_rule rule_list[] = {
    {RULE_HISTORY, "brief*", HISTORY_DEFAULT_EVENTS, BRIEF_MS, HISTORY_DEFAULT_BYTES, NULL, NULL,
     0},
    {RULE_HISTORY, "*", HISTORY_DEFAULT_EVENTS, HISTORY_DEFAULT_AGE_MS, HISTORY_DEFAULT_BYTES, NULL,
     NULL, 0},
};
static const struct history_rules rules = {rule_list, ARRAY_LEN(rule_list)};
static struct history_store history_store;

static int open_history_store(void **state)
{
    history_store_init(&history_store, &rules,
                       &(struct history_store_limits){MAX_BYTES, MAX_IDLE_HEADS, BRIEF_MS});
    return unit_open_loop(state);
}

static int close_history_store(void **state)
{
    history_store_free(&history_store);
    assert_int_equal(history_store.bytes, 0);
    assert_int_equal(history_store.idle_head_count, 0);
    return unit_close_loop(state);
}

static void append(const char *channel, size_t len)
{
    static const char payload[MAX_BYTES];
    struct stored_history *history = history_store_hold(&history_store, slice_of(channel));
    history_append(history, &(struct broker_message){.payload = {payload, len}});
    history_release(history);
}

static size_t count_events(const char *channel)
{
    struct stored_history *history = history_store_hold(&history_store, slice_of(channel));
    size_t count = history_select(history, &(struct broker_query){.limit = 1000}).count;
    history_release(history);
    return count;
}

static bool is_known(const char *channel)
{
    return table_find(&history_store.histories, slice_of(channel)) != NULL;
}

TEST(the_total_evicts_the_oldest_events_of_any_channel)
{
    append("a", MAX_BYTES / 4);
    append("b", MAX_BYTES / 4);
    append("a", MAX_BYTES / 4);
    append("c", MAX_BYTES / 4);
    assert_int_equal(count_events("a"), 1);
    assert_int_equal(count_events("b"), 1);
    append("c", MAX_BYTES);
    assert_int_equal(history_store.bytes, 0);
}

TEST(endless_fresh_names_stay_within_the_limits_and_spare_a_held_head)
{
    struct stored_history *held = history_store_hold(&history_store, SLICE("held"));
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        char name[16];
        snprintf(name, sizeof name, "name-%u", seeded_below(&seed, i % 2 ? 5 : 1000000));
        if (seeded_below(&seed, 2))
            append(name, seeded_below(&seed, 200));
        else
            count_events(name);
        assert_in_range(history_store.bytes, 0, MAX_BYTES);
        assert_in_range(table_count(&history_store.histories), 1, MAX_IDLE_HEADS + MAX_BYTES / 200);
    }
    assert_true(is_known("held"));
    history_release(held);
}

TEST(visits_to_fresh_names_evict_no_event)
{
    append("inbox", 10);
    for (char name[] = "a"; name[0] <= 'z'; name[0]++)
        count_events(name);
    assert_false(is_known("a"));
    assert_true(is_known("z"));
    assert_int_equal(count_events("inbox"), 1);
}

TEST(events_and_then_heads_expire_unprompted_unless_held)
{
    struct stored_history *held = history_store_hold(&history_store, SLICE("brief-held"));
    append("brief-held", 10);
    append("brief-idle", 10);
    RUN_UNTIL(history_store.bytes == 0 && !is_known("brief-idle"));
    assert_true(is_known("brief-held"));
    history_release(held);
    RUN_UNTIL(!is_known("brief-held"));
}

#define HISTORY_STORE_TEST(name)                                                                   \
    cmocka_unit_test_setup_teardown(name, open_history_store, close_history_store)

int main(void)
{
    const struct CMUnitTest tests[] = {
        HISTORY_STORE_TEST(the_total_evicts_the_oldest_events_of_any_channel),
        HISTORY_STORE_TEST(endless_fresh_names_stay_within_the_limits_and_spare_a_held_head),
        HISTORY_STORE_TEST(visits_to_fresh_names_evict_no_event),
        HISTORY_STORE_TEST(events_and_then_heads_expire_unprompted_unless_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
