#include "auth/hooks/pool.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/resource.h>

#include "tests/unit/support/unit.h"

static atomic_int started, released, running, most_running, signals_open, niceness;
static int finished;
static sem_t gate;
static pthread_t loop_thread;

struct test_job {
    struct pool_job job;
    struct test_job **slot; /* cleared when it finishes */
    bool gated;
    int input, output;
};

static void run(struct pool_job *job, const atomic_bool *closing)
{
    (void)closing;
    struct test_job *test = container_of(job, struct test_job, job);
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    signals_open += !sigismember(&blocked, SIGTERM);
    niceness = getpriority(PRIO_PROCESS, 0);
    int now = ++running;
    for (int most = most_running; now > most;)
        if (atomic_compare_exchange_weak(&most_running, &most, now))
            break;
    started++;
    if (test->gated)
        sem_wait(&gate);
    test->output = test->input * 2;
    running--;
}

static void finish(struct pool_job *job)
{
    struct test_job *test = container_of(job, struct test_job, job);
    assert_true(pthread_equal(pthread_self(), loop_thread));
    assert_int_equal(test->output, test->input * 2);
    if (test->slot)
        *test->slot = NULL;
    finished++;
}

static void release(struct pool_job *job)
{
    free(container_of(job, struct test_job, job));
    released++;
}

static struct test_job *submit(struct pool *pool, bool gated, struct test_job **slot)
{
    static int serial;
    struct test_job *test = xmalloc(sizeof *test);
    *test = (struct test_job){.job = {.run = run, .finish = finish, .release = release},
                              .slot = slot,
                              .gated = gated,
                              .input = ++serial};
    pool_submit(pool, &test->job);
    return test;
}

static void open_gate(int count)
{
    while (count--)
        sem_post(&gate);
}

static int set_up(void **state)
{
    started = released = running = most_running = signals_open = finished = 0;
    return unit_open_loop(state);
}

TEST(runs_as_many_jobs_at_once_as_it_has_threads)
{
    struct pool *pool = pool_new(200);
    for (int i = 0; i < 250; i++)
        submit(pool, true, NULL);
    RUN_UNTIL(started == 200);
    assert_int_equal(finished, 0);
    open_gate(250);
    RUN_UNTIL(finished == 250);
    assert_int_equal(most_running, 200);
    assert_int_equal(signals_open, 0);
    assert_true(niceness > getpriority(PRIO_PROCESS, 0) || niceness == PRIO_MAX - 1);
    pool_free(pool);
    assert_int_equal(released, 250);
}

TEST(a_cancelled_job_never_finishes_and_never_starts_from_the_queue)
{
    struct pool *pool = pool_new(1);
    struct test_job *under_way = submit(pool, true, NULL);
    struct test_job *queued = submit(pool, false, NULL);
    submit(pool, false, NULL);
    RUN_UNTIL(started == 1);
    pool_cancel(pool, &under_way->job);
    pool_cancel(pool, &queued->job);
    assert_int_equal(released, 1);
    open_gate(1);
    RUN_UNTIL(released == 3);
    assert_int_equal(started, 2);
    assert_int_equal(finished, 1);
    pool_free(pool);
}

TEST(a_stuck_job_outlives_the_pool_and_is_still_released)
{
    struct pool *pool = pool_new(2);
    struct test_job *stuck = submit(pool, true, NULL);
    RUN_UNTIL(started == 1);
    pool_cancel(pool, &stuck->job);
    pool_free(pool);
    assert_int_equal(released, 0);
    open_gate(1);
    RUN_UNTIL(released == 1);
    assert_int_equal(finished, 0);
}

TEST(each_job_ends_once_however_submits_and_cancels_interleave)
{
    uint64_t seed = 4;
    for (int round = 0, submitted = 0, cancelled = 0; round < 20; round++) {
        struct pool *pool = pool_new(1 + seeded_below(&seed, 8));
        struct test_job *slots[32] = {0};
        for (int step = 0; step < 1000; step++) {
            struct test_job **slot = &slots[seeded_below(&seed, ARRAY_LEN(slots))];
            if (!*slot) {
                *slot = submit(pool, false, slot);
                submitted++;
            } else if (seeded_below(&seed, 20)) {
                pool_cancel(pool, &(*slot)->job);
                *slot = NULL;
                cancelled++;
            } else {
                RUN_UNTIL(!*slot);
            }
        }
        for (size_t i = 0; i < ARRAY_LEN(slots); i++) {
            cancelled += slots[i] != NULL;
            if (slots[i])
                pool_cancel(pool, &slots[i]->job);
        }
        pool_free(pool);
        RUN_UNTIL(released == submitted);
        assert_int_equal(finished + cancelled, submitted);
    }
}

#define POOL_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, unit_close_loop)

int main(void)
{
    loop_thread = pthread_self();
    sem_init(&gate, 0, 0);
    const struct CMUnitTest tests[] = {
        POOL_TEST(runs_as_many_jobs_at_once_as_it_has_threads),
        POOL_TEST(a_cancelled_job_never_finishes_and_never_starts_from_the_queue),
        POOL_TEST(a_stuck_job_outlives_the_pool_and_is_still_released),
        POOL_TEST(each_job_ends_once_however_submits_and_cancels_interleave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
