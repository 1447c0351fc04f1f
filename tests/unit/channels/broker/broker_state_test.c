#include "base/buffer.h"
#include "base/table.h"
#include "channels/broker/state_sync.h"
#include "tests/unit/channels/broker/probe.h"

static struct broker_page page;
static uint64_t page_end;

static void on_page(void *context, const char *error, const struct broker_page *answer)
{
    (void)context;
    assert_null(error);
    page = *answer;
    struct buffer line = {0};
    for (size_t i = 0; i < page.count; i++) {
        const struct broker_message *message = &page.messages[i];
        struct slice label = message->key.data ? message->key : message->payload;
        buffer_printf(&line, " %.*s", SLICE_ARGS(label));
        page_end = message->position;
    }
    journal_add(&reports, "page%s%s", buffer_text(&line), page.has_more ? " ..." : "");
    buffer_free(&line);
}

static const char *read_page(const char *channel, uint64_t since, size_t limit)
{
    CALL(read, &(struct broker_query){.channel = slice_of(channel), .since = since, .limit = limit},
         on_page, NULL);
    return journal_next(&reports);
}

static struct broker_outcome publish(const char *channel, const char *payload, const char *once)
{
    struct broker_outcome outcome = {0};
    struct broker_publication publication = {
        .channel = slice_of(channel), .payload = slice_of(payload), .outcome = &outcome};
    CALL(publish, &publication, 1, slice_of(once), probe_published, "done");
    EXPECT(answers, "done");
    return outcome;
}

static struct broker_outcome set_key(const char *channel, int key, int width)
{
    char *payload = xasprintf("{\"key\":\"%d\",\"data\":\"%*s\"}", key, width, "");
    struct broker_outcome outcome = publish(channel, payload, NULL);
    free(payload);
    return outcome;
}

static void on_cleared(void *context, const char *error)
{
    (void)context;
    journal_add(&answers, "%s", error ? error : "cleared");
}

static void clear(const char *channel)
{
    CALL(clear, slice_of(channel), on_cleared, NULL);
    EXPECT(answers, "cleared");
}

TEST(a_state_keeps_each_keys_latest_in_the_order_of_change)
{
    probe_publish("state", "{\"key\":\"a\"}");
    probe_publish("state", "{\"event\":\"b\"}");
    probe_publish("state", "plain text");
    probe_publish("state", "{\"event\":\"x\",\"key\":\"\\u0061\"}");
    assert_string_equal(read_page("state", 0, 2), "page b message ...");
    assert_string_equal(read_page("state", page_end, 2), "page a");
    probe_publish("state", "{\"key\":\"b\",\"deleted\":true}");
    assert_string_equal(read_page("state", 0, 2), "page message a");
    assert_true(page.head > page_end);
}

TEST(changes_of_state_are_chained)
{
    struct probe *probe = probe_open("state");
    uint64_t first_head = probe->head;
    probe_publish("state", "{\"key\":\"a\"}");
    probe_publish("state", "{\"key\":\"a\",\"deleted\":true}");
    clear("state");
    EXPECT(reports, "stored state backend {\"key\":\"a\"}");
    EXPECT(reports, "stored state deleted");
    EXPECT(reports, "stored state cleared");
    assert_string_equal(read_page("state", 0, 1), "page");
    assert_int_equal(page.head, probe->head);
    assert_true(page.start <= first_head);
}

TEST(a_full_state_refuses_only_what_would_grow_it)
{
    for (int key = 0; key < FEW_EVENTS; key++)
        assert_false(set_key("state-few", key, 1).is_refused);
    assert_true(set_key("state-few", FEW_EVENTS, 1).is_refused);
    assert_true(set_key("state-few", 0, SMALL_BYTES).is_refused);
    assert_false(set_key("state-few", 0, SMALL_BYTES / 2).is_refused);
    assert_true(set_key("state-few", 1, SMALL_BYTES / 2).is_refused);

    assert_true(publish("state-few", "{\"key\":\"new\"}", "once").is_refused);
    publish("state-few", "{\"key\":\"0\",\"deleted\":true}", NULL);
    struct broker_outcome retry = publish("state-few", "{\"key\":\"new\"}", "once");
    assert_false(retry.is_refused);
    assert_int_equal(publish("state-few", "{\"key\":\"new\"}", "once").position, retry.position);
    assert_false(set_key("state-few", 1, SMALL_BYTES / 2).is_refused);
}

TEST(an_expired_key_is_gone_and_leaves_room)
{
    for (int key = 0; key < FEW_EVENTS; key++)
        set_key("state-brief", key, 1);
    probe_wait_ms(2 * BRIEF_MS);
    assert_string_equal(read_page("state-brief", 0, 1), "page");
    assert_false(set_key("state-brief", FEW_EVENTS, 1).is_refused);
}

TEST(a_history_is_read_from_its_start_only_while_it_is_whole)
{
    assert_string_equal(read_page("few", BROKER_START, 1), "page");
    assert_int_equal(page.start, BROKER_START);
    for (int i = 0; i < FEW_EVENTS; i++)
        probe_publish("few", "x");
    assert_string_equal(read_page("few", BROKER_START, 1), "page x");
    assert_int_equal(page.start, BROKER_START);
    probe_publish("few", "y");
    read_page("few", BROKER_START, 1);
    assert_true(page.start > BROKER_START);
}

TEST(a_cleared_history_keeps_its_head)
{
    struct probe *probe = probe_open("log");
    uint64_t first = publish("log", "1", "once").position,
             second = publish("log", "2", NULL).position;
    assert_int_equal(publish("log", "1", "once").position, first);
    clear("log");
    EXPECT(reports, "stored log backend 1");
    EXPECT(reports, "stored log backend 2");
    EXPECT(reports, "passed log cleared");
    assert_int_equal(probe->head, second);
    const uint64_t places[] = {BROKER_START, first, second};
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        assert_string_equal(read_page("log", places[i], 1), "page");
        assert_int_equal(page.start, second);
    }
}

enum {
    MANY_KEYS = 3 * BROKER_PAGE_MESSAGES
};

/* For each key, whether it is there. */
static bool stored[MANY_KEYS], copied[MANY_KEYS];
static bool is_confirmed;
static unsigned seed;

static void change_some_key(void)
{
    int key = rand_r(&seed) % MANY_KEYS;
    stored[key] = rand_r(&seed) % 4;
    char *payload =
        xasprintf("{\"key\":\"%d\",\"deleted\":%s}", key, stored[key] ? "false" : "true");
    probe_publish("#state-copy", payload);
    free(payload);
}

static void on_reset(void *owner)
{
    (void)owner;
    memset(copied, 0, sizeof copied);
}

static void on_changed(void *changes_left, const struct broker_message *message)
{
    uint64_t key = 0;
    assert_true(slice_to_u64(message->key, &key));
    copied[key] = message->origin != BROKER_DELETED;
    if (*(int *)changes_left > 0 && rand_r(&seed) % 2) {
        --*(int *)changes_left;
        change_some_key();
    }
}

static void on_loaded(void *changes_left, const struct broker_page *page)
{
    (void)page;
    *(int *)changes_left = 0;
}

static void on_confirmed(void *owner)
{
    (void)owner;
    is_confirmed = true;
}

TEST(a_copy_that_loads_while_keys_change_ends_equal_to_the_store)
{
    static const struct state_sync_listener listener = {on_reset, on_changed, on_loaded,
                                                        on_confirmed};
    seed = 1;
    memset(stored, 0, sizeof stored);
    for (int i = 0; i < 2 * MANY_KEYS; i++)
        change_some_key();
    int changes_left = MANY_KEYS;
    struct state_sync *sync =
        state_sync_subscribe(contract_broker, SLICE("#state-copy"), &listener, &changes_left);
    RUN_UNTIL(state_sync_is_live(sync));
    is_confirmed = false;
    state_sync_confirm(sync);
    RUN_UNTIL(is_confirmed);
    assert_memory_equal(copied, stored, sizeof stored);
    state_sync_free(sync);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTRACT_TEST(a_state_keeps_each_keys_latest_in_the_order_of_change),
        CONTRACT_TEST(changes_of_state_are_chained),
        CONTRACT_TEST(a_full_state_refuses_only_what_would_grow_it),
        CONTRACT_TEST(an_expired_key_is_gone_and_leaves_room),
        CONTRACT_TEST(a_history_is_read_from_its_start_only_while_it_is_whole),
        CONTRACT_TEST(a_cleared_history_keeps_its_head),
        CONTRACT_TEST(a_copy_that_loads_while_keys_change_ends_equal_to_the_store),
    };
    return contract_run(tests, ARRAY_LEN(tests));
}
