#include "auth/hooks/runner.h"

#include <semaphore.h>
#include <stdatomic.h>

#include "base/alloc.h"
#include "base/metrics.h"
#include "tests/unit/support/unit.h"

static sem_t gate;
static atomic_int entered;
static int allowed, denied, failed;

/* Answers with the request itself, so that a test can choose the answer. */
static char *echo(const char *request)
{
    return *request ? xstrdup(request) : NULL;
}

static char *echo_when_let(const char *request)
{
    entered++;
    sem_wait(&gate);
    return echo(request);
}

static const struct hook_target echo_plugin = {HOOK_TARGET_PLUGIN, NULL, "echo", echo};
static const struct hook_target gated_plugin = {HOOK_TARGET_PLUGIN, NULL, "gate", echo_when_let};
static const struct hook_target echo_program = {HOOK_TARGET_EXEC, "/bin/cat", "cat", NULL};

static void count(void *context, const struct hook_answer *answer)
{
    (void)context;
    (*(!answer ? &failed : answer->allow ? &allowed : &denied))++;
}

static struct hook_call *call(struct hook_runner *runner, const struct hook_target *target,
                              const char *request)
{
    return hook_call_start(runner, target, NULL, slice_of(request), count, NULL);
}

static int set_up(void **state)
{
    entered = allowed = denied = failed = 0;
    *metrics = (struct metrics){0};
    return unit_open_loop(state);
}

TEST(only_a_well_formed_true_allows)
{
    static const char *const faulty[] = {"",
                                         "true",
                                         "{}",
                                         "{\"allow\":1}",
                                         "{\"allow\":\"true\"}",
                                         "{\"allow\":true} and more",
                                         "{\"allow\":true,\"user_id\":{}}",
                                         "{\"allow\":true,\"user_info\":\"\xff\"}"};
    const struct hook_target *targets[] = {&echo_plugin, &echo_program};
    struct hook_runner *runner = hook_runner_new(8, 20000);
    char *long_answer = xasprintf("{\"allow\":true}%*s", HOOK_MAX_ANSWER_BYTES, "");
    for (size_t i = 0; i < ARRAY_LEN(targets); i++) {
        call(runner, targets[i], " {\"allow\": true}\n");
        call(runner, targets[i], "{\"allow\":false}");
        call(runner, targets[i], long_answer);
        for (size_t j = 0; j < ARRAY_LEN(faulty); j++)
            call(runner, targets[i], faulty[j]);
    }
    RUN_UNTIL(!metrics->values[METRIC_HOOKS_PENDING]);
    assert_int_equal(allowed, 2);
    assert_int_equal(denied, 2);
    assert_int_equal(failed, 2 * (ARRAY_LEN(faulty) + 1));
    assert_int_equal(metrics->values[METRIC_HOOK_FAILURES], failed);
    free(long_answer);
    hook_runner_free(runner);
}

TEST(time_in_the_queue_counts_and_a_late_answer_is_ignored)
{
    struct hook_runner *runner = hook_runner_new(1, 300);
    call(runner, &gated_plugin, "{\"allow\":true}");
    call(runner, &gated_plugin, "{\"allow\":true}");
    RUN_UNTIL(failed == 2);
    assert_in_range(entered, 0, 1);
    if (entered)
        sem_post(&gate);
    hook_runner_free(runner);
    assert_int_equal(allowed, 0);
}

static void fill_queue(const char *request, size_t room)
{
    struct hook_runner *runner = hook_runner_new(1, 20000);
    struct hook_call **calls = xcalloc(room, sizeof(struct hook_call *));
    for (size_t i = 0; i < room; i++)
        assert_non_null(calls[i] = call(runner, &echo_plugin, request));
    assert_null(call(runner, &echo_plugin, request));
    for (size_t i = 0; i < room; i++)
        hook_call_cancel(calls[i]);
    assert_int_equal(metrics->values[METRIC_HOOKS_PENDING], 0);

    allowed = 0;
    call(runner, &echo_plugin, "{\"allow\":true}");
    RUN_UNTIL(allowed);
    assert_int_equal(allowed + denied + failed, 1);
    free(calls);
    hook_runner_free(runner);
}

TEST(the_queue_is_bounded_by_count_and_by_bytes)
{
    fill_queue("{\"allow\":true}", HOOK_MAX_PENDING);
    char *large = xasprintf("%*s", HOOK_MAX_PENDING_BYTES / 16, "");
    fill_queue(large, 16);
    free(large);
    assert_int_equal(metrics->values[METRIC_HOOK_FAILURES], 2);
}

#define RUNNER_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, unit_close_loop)

int main(void)
{
    sem_init(&gate, 0, 0);
    const struct CMUnitTest tests[] = {
        RUNNER_TEST(only_a_well_formed_true_allows),
        RUNNER_TEST(time_in_the_queue_counts_and_a_late_answer_is_ignored),
        RUNNER_TEST(the_queue_is_bounded_by_count_and_by_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
