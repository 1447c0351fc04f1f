#include "tests/unit/support/unit.h"

#include "base/log.h"
#include "channels/broker/memory/memory_broker.h"
#include "channels/broker/memory/state.h"
#include "channels/hub.h"
#include "tests/unit/support/hub_model.h"

TEST(every_reader_is_complete_or_told)
{
    log_configure(LOG_ERROR, LOG_TEXT, -1);
    struct hub_model_totals totals = {0};
    for (uint64_t round = 1; round <= 50; round++) {
        uint8_t script[900];
        uint64_t seed = round;
        for (size_t i = 0; i < sizeof script; i++)
            script[i] = (uint8_t)seeded_below(&seed, 256);
        hub_model_run(script, sizeof script, &totals);
    }
    assert_true(totals.events > 5000 && totals.gaps > 50);
    assert_true(totals.resumes > 50 && totals.evictions > 5);
}

/* One subscriber of one channel, which has had the event 1. */
static struct {
    struct history_rule rules[2];
    struct broker *broker;
    struct hub *hub;
    struct subscriber subscriber;
    size_t answers, gaps;
    uint64_t position; /* of the latest answer */
    char events[16];   /* the name of each, which is one digit */
} one;

static void frame_line(struct buffer *out, struct slice message)
{
    buffer_add(out, message);
    buffer_add_char(out, '\n');
}

static bool note_events(struct subscriber *subscriber)
{
    struct slice lines;
    size_t count = backlog_gather(
        &subscriber->backlog, &(struct gather){.framing = frame_line, .max_bytes = 3000}, &lines);
    while (lines.len) {
        struct slice line = slice_split(&lines, '\n');
        one.gaps += slice_starts(line, SLICE("{\"event\":\"crier:gap\""));
        if (slice_take(&line, SLICE("{\"event\":\"")) && line.data[1] == '"')
            one.events[strlen(one.events)] = line.data[0];
    }
    backlog_consume(&subscriber->backlog, count);
    return true;
}

static void note_answer(struct subscriber *subscriber, struct slice channel, uint64_t position)
{
    (void)subscriber, (void)channel;
    one.position = position;
    one.answers++;
}

static void publish(const char *payload)
{
    struct broker_publication publication = {.channel = SLICE("a"), .payload = slice_of(payload)};
    one.broker->ops->publish(one.broker, &publication, 1, SLICE_NONE, NULL, NULL);
}

static bool subscribe(struct hub_request request)
{
    request.channel = SLICE("a");
    return hub_subscribe(one.hub, &one.subscriber, &request);
}

static int open_one(void **state)
{
    static const struct subscriber_ops ops = {.flush = note_events, .subscribed = note_answer};
    static const struct history_rules rules = {one.rules, ARRAY_LEN(one.rules)};
    static const struct broker_options options = {.history = &rules, .max_payload_bytes = 100};
    int result = unit_open_loop(state);
    memset(&one, 0, sizeof one);
    one.rules[0] = (struct history_rule){RULE_HISTORY, "a", 10, 60000, 1000, NULL, NULL, 0};
    one.rules[1] = (struct history_rule){RULE_ACKS, "a", 0, 60000, 0, NULL, NULL, 0};
    one.broker = memory_broker_new(&options);
    one.hub =
        hub_new(&(struct hub_options){.app_id = "a", .broker = one.broker, .max_event_bytes = 100});
    hubs_open(&(struct fanout_options){.max_backlog_bytes = 100000});
    subscriber_init(&one.subscriber, &ops, 1);
    publish("{\"event\":\"1\",\"data\":0}");
    subscribe((struct hub_request){0});
    return result;
}

static int close_one(void **state)
{
    hub_leave_all(&one.subscriber, false);
    subscriber_release(&one.subscriber);
    one.broker->ops->free(one.broker);
    hub_free(one.hub);
    hubs_close();
    return unit_close_loop(state);
}

TEST(a_request_that_meets_a_waiting_one_keeps_its_start)
{
    assert_false(subscribe((struct hub_request){.since = BROKER_START}));
    RUN_UNTIL(one.events[0]);
    assert_string_equal(one.events, "1");
    assert_int_equal(one.answers, 1);
}

TEST(a_repeat_that_waits_is_owed_an_answer_and_gets_no_event_early)
{
    RUN_UNTIL(one.answers);
    assert_false(hub_owes_answer(one.hub, &one.subscriber, SLICE("a")));
    publish("{\"event\":\"2\",\"data\":0}");
    subscribe((struct hub_request){.acked_by = SLICE("ann")});
    assert_true(hub_owes_answer(one.hub, &one.subscriber, SLICE("a")));
    RUN_UNTIL(strchr(one.events, '1'));
    assert_string_equal(one.events, "12");
    assert_false(hub_owes_answer(one.hub, &one.subscriber, SLICE("a")));
}

TEST(a_repeat_is_answered_if_the_channel_becomes_a_state)
{
    RUN_UNTIL(one.answers);
    one.rules[0].kind = RULE_STATE;
    one.broker->ops->reconfigure(one.broker);
    subscribe((struct hub_request){.last = 1, .restart = true});
    RUN_UNTIL(one.answers == 2);
}

static struct {
    const struct broker_ops *real;
    broker_page_fn *done;
    size_t started, before_first_page;
    uint64_t later_head; /* put into each page */
} reads;

static void on_counted_page(void *context, const char *error, const struct broker_page *page)
{
    if (!reads.before_first_page)
        reads.before_first_page = reads.started;
    struct broker_page changed = *page;
    changed.later_head = reads.later_head;
    reads.done(context, error, &changed);
}

static void count_read(struct broker *broker, const struct broker_query *query,
                       broker_page_fn *done, void *context)
{
    reads.started++;
    reads.done = done;
    reads.real->read(broker, query, on_counted_page, context);
}

static void count_reads(void)
{
    static struct broker_ops counting;
    memset(&reads, 0, sizeof reads);
    reads.real = one.broker->ops;
    counting = *reads.real;
    counting.read = count_read;
    one.broker->ops = &counting;
}

/* As the Redis broker reports a gap that it learns of after later events. */
static void report_late_break(void)
{
    memory_report(memory_broker_of(one.broker), SLICE("a"),
                  &(struct broker_message){.origin = BROKER_BREAK});
}

TEST(a_late_break_reaches_a_replay_and_outdates_the_pages_that_are_kept)
{
    RUN_UNTIL(one.answers);
    count_reads();
    subscribe((struct hub_request){.since = BROKER_START});
    report_late_break();
    RUN_UNTIL(one.events[0]);
    assert_int_equal(one.gaps, 1);
    report_late_break();
    RUN_UNTIL(one.gaps == 2);
    subscribe((struct hub_request){.since = BROKER_START});
    RUN_UNTIL(one.events[1]);
    assert_int_equal(reads.started, 2);
}

TEST(a_late_break_reaches_the_readers_of_a_state_and_those_who_resume)
{
    one.rules[0].kind = RULE_STATE;
    one.broker->ops->reconfigure(one.broker);
    hub_unsubscribe(one.hub, &one.subscriber, SLICE("a"));
    subscribe((struct hub_request){0});
    RUN_UNTIL(one.answers);
    uint64_t before = one.position;
    publish("{\"event\":\"2\",\"data\":0}");
    report_late_break();
    RUN_UNTIL(one.events[0]);
    assert_int_equal(one.gaps, 1);
    subscribe((struct hub_request){.since = before});
    RUN_UNTIL(one.events[1]);
    assert_int_equal(one.gaps, 2);
}

TEST(a_state_with_no_change_resumes_from_the_later_head_of_another_worker)
{
    one.rules[0].kind = RULE_STATE;
    one.broker->ops->reconfigure(one.broker);
    hub_unsubscribe(one.hub, &one.subscriber, SLICE("a"));
    count_reads();
    subscribe((struct hub_request){0});
    RUN_UNTIL(one.answers);
    reads.later_head = one.position + 1000;
    for (size_t past = 0; past <= 1; past++) {
        subscribe((struct hub_request){.since = reads.later_head + past});
        RUN_UNTIL(one.answers == 2 + past && backlog_empty(&one.subscriber.backlog));
        assert_int_equal(one.gaps, past);
    }
}

TEST(a_crowd_of_states_is_not_loaded_before_their_size_is_known)
{
    enum {
        STATES = 200
    };
    count_reads();
    one.rules[1] = (struct history_rule){RULE_STATE, "state-*", 10, 60000, 1000, NULL, NULL, 0};
    one.broker->ops->reconfigure(one.broker);
    struct buffer name = {0};
    for (int i = 0; i < STATES; i++) {
        name.len = 0;
        buffer_printf(&name, "state-%d", i);
        hub_subscribe(one.hub, &one.subscriber,
                      &(struct hub_request){.channel = buffer_slice(&name)});
    }
    buffer_free(&name);
    RUN_UNTIL(one.answers == 1 + STATES);
    assert_in_range(reads.before_first_page, 2, STATES / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(every_reader_is_complete_or_told, unit_open_loop,
                                        unit_close_loop),
        cmocka_unit_test_setup_teardown(a_request_that_meets_a_waiting_one_keeps_its_start,
                                        open_one, close_one),
        cmocka_unit_test_setup_teardown(
            a_repeat_that_waits_is_owed_an_answer_and_gets_no_event_early, open_one, close_one),
        cmocka_unit_test_setup_teardown(a_repeat_is_answered_if_the_channel_becomes_a_state,
                                        open_one, close_one),
        cmocka_unit_test_setup_teardown(
            a_late_break_reaches_a_replay_and_outdates_the_pages_that_are_kept, open_one,
            close_one),
        cmocka_unit_test_setup_teardown(
            a_late_break_reaches_the_readers_of_a_state_and_those_who_resume, open_one, close_one),
        cmocka_unit_test_setup_teardown(
            a_state_with_no_change_resumes_from_the_later_head_of_another_worker, open_one,
            close_one),
        cmocka_unit_test_setup_teardown(a_crowd_of_states_is_not_loaded_before_their_size_is_known,
                                        open_one, close_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
