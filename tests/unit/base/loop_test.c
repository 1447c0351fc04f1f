/* Tasks, timers and rates. */
#include "tests/unit/support/unit.h"

#include "base/loop.h"
#include "base/rate.h"
#include "base/timer.h"

static struct task tasks[3];
static struct timer timers[3];
static char order[8];
static size_t calls;

static int reset(void **state)
{
    memset(order, 0, sizeof order);
    calls = 0;
    return unit_open_loop(state);
}

static void note_task(struct task *task)
{
    order[calls++] = (char)('0' + (task - tasks));
}

TEST(tasks_run_once_in_order_unless_cancelled)
{
    for (size_t i = 0; i < ARRAY_LEN(tasks); i++)
        tasks[i].run = note_task;
    task_yield(&tasks[0]);
    task_defer(&tasks[2]);
    task_defer(&tasks[1]);
    task_defer(&tasks[2]);
    task_cancel(&tasks[1]);
    RUN_UNTIL(calls == 2);
    assert_string_equal(order, "20");
}

static void note_timer(struct timer *timer)
{
    order[calls++] = (char)('0' + (timer - timers));
    timer_stop(&timers[1]);
}

static void defer_again(struct task *task)
{
    task_defer(task);
}

TEST(a_timer_can_stop_another_and_fires_despite_an_endless_task)
{
    tasks[0].run = defer_again;
    task_defer(&tasks[0]);
    uint64_t started_ms = loop_now_ms();
    timer_start(&timers[2], 0, note_timer);
    timer_start(&timers[2], 120, note_timer);
    timer_start(&timers[0], 0, note_timer);
    timer_start(&timers[1], 0, note_timer);
    RUN_UNTIL(calls == 2);
    task_cancel(&tasks[0]);
    assert_string_equal(order, "02");
    assert_true(loop_now_ms() - started_ms >= 120);
}

TEST(a_rate_limit_allows_its_burst_and_then_its_rate)
{
    struct rate_limit limit = {0};
    size_t allowed = 0;
    for (uint64_t now_us = 5000000; now_us < 7000000; now_us += 1000)
        allowed += rate_allow(&limit, now_us, 10, 30);
    assert_int_equal(allowed, 30 + 19);
}

TEST(a_meter_reads_a_steady_rate_and_forgets_it)
{
    struct meter meter = {0};
    for (uint64_t now_ms = 0; now_ms < 17000; now_ms += 10)
        meter_count(&meter, now_ms);
    assert_int_equal((int)meter_read(&meter, 17000), 100);
    assert_int_equal((int)meter_read(&meter, 25000), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(tasks_run_once_in_order_unless_cancelled, reset,
                                        unit_close_loop),
        cmocka_unit_test_setup_teardown(a_timer_can_stop_another_and_fires_despite_an_endless_task,
                                        reset, unit_close_loop),
        cmocka_unit_test(a_rate_limit_allows_its_burst_and_then_its_rate),
        cmocka_unit_test(a_meter_reads_a_steady_rate_and_forgets_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
