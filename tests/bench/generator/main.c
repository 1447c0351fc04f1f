/* The load generator. It reads one JSON command a line, {"job": NAME, ...} (see job.h), and answers
 * each with a line once everything that the command is owed has come, or at the first fault:
 * {seconds, deliveries, bytes, latency, replyLatency, fault}. What has not come after `timeout`
 * seconds without progress is lost. Connections stay open and served between commands, until the
 * input ends. It knows wire protocols but no server: the runner supplies every request's bytes. */
#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "tests/bench/generator/connection.h"
#include "tests/bench/generator/job.h"

enum {
    SOCKETS_A_TURN = 32, /* few, so that a busy turn does not make the publisher late */
    FAN_OUT_DELIVERIES = 500,
    REST_NS = 100000,
    STALL_CHECK_MS = 500,
    DEFAULT_TIMEOUT_S = 10
};

static int poller;
static int timer;
static bool has_command;

static void watch(int fd, uint32_t events, void *tag)
{
    if (epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){events, {tag}}))
        err(1, "cannot watch descriptor %d", fd);
}

/* Returns whether it read all that was ready. */
static bool serve_sockets(uint64_t wake_us)
{
    static uint64_t armed_us;
    if (wake_us < JOB_BLOCKED && wake_us != armed_us) {
        armed_us = wake_us;
        struct itimerspec when = {
            .it_value = {(time_t)(wake_us / 1000000), (long)(wake_us % 1000000 * 1000)}};
        timerfd_settime(timer, TFD_TIMER_ABSTIME, &when, NULL);
    }
    struct epoll_event events[SOCKETS_A_TURN];
    int count = epoll_wait(poller, events, SOCKETS_A_TURN, STALL_CHECK_MS);
    bool caught_up = count < SOCKETS_A_TURN;
    for (int i = 0; i < count; i++) {
        if (events[i].data.ptr == &has_command)
            has_command = true;
        else if (events[i].data.ptr != &timer)
            caught_up &= connection_ready(events[i].data.ptr, events[i].events);
    }
    return caught_up;
}

/* Waiting in epoll would make each of the server's sends wake this core, a cost that clients on
 * other machines do not cause. So in the middle of a fan-out the generator sleeps on the clock
 * instead. */
static void rest_during_fan_out(void)
{
    if (stats.expected > stats.delivered + FAN_OUT_DELIVERIES)
        nanosleep(&(struct timespec){.tv_nsec = REST_NS}, NULL);
}

/* Returns when the job ended. */
static uint64_t drive(const struct job *job, uint64_t timeout_us)
{
    uint64_t wake_us = 0;
    uint64_t progress = 0;
    uint64_t progress_us = clock_steady_us();
    for (bool caught_up = false;;) {
        uint64_t now_us = clock_steady_us();
        if (wake_us != JOB_ISSUED)
            wake_us = job->advance(now_us);
        bool settled = stats.delivered >= stats.expected && stats.answered == stats.asked;
        if (stats.delivered + stats.answered != progress || wake_us < JOB_BLOCKED) {
            progress = stats.delivered + stats.answered;
            progress_us = now_us;
        } else if (now_us - progress_us > timeout_us) {
            stats_fault("%" PRIu64 " deliveries and %" PRIu64 " replies never came",
                        stats.expected - stats.delivered, stats.asked - stats.answered);
        }
        /* The runner sends nothing during a job, so this is the end of the input. */
        if (has_command)
            stats_fault("interrupted");
        if (stats.fault || (settled && wake_us == JOB_ISSUED))
            return now_us;
        if (caught_up)
            rest_during_fan_out();
        caught_up = serve_sockets(wake_us);
    }
}

static const struct job *job_named(struct slice name)
{
    static const struct job *const jobs[] = {&open_job, &send_job, &publish_job};
    for (size_t i = 0; i < ARRAY_LEN(jobs); i++) {
        if (slice_is(name, jobs[i]->name))
            return jobs[i];
    }
    errx(1, "there is no job named \"%.*s\"", SLICE_ARGS(name));
}

static void run_command(json_t *command)
{
    static uint64_t reported_deliveries;
    const struct job *job = job_named(job_text(json_object_get(command, "job")));
    double timeout_s = job_number(command, "timeout");
    uint64_t start_us = clock_steady_us();
    job->start(command, start_us);
    uint64_t end_us = drive(job, (uint64_t)((timeout_s > 0 ? timeout_s : DEFAULT_TIMEOUT_S) * 1e6));

    json_t *report =
        json_pack("{s:f,s:I,s:o,s:o,s:s?}", "seconds", (double)(end_us - start_us) / 1e6,
                  "deliveries", (json_int_t)(stats.delivered - reported_deliveries), "latency",
                  histogram_summary(&stats.latency), "replyLatency",
                  histogram_summary(&stats.reply_latency), "fault", stats.fault);
    json_object_set_new(report, "bytes", json_integer((json_int_t)stats.bytes));
    stats.bytes = 0;
    if (job->finish)
        job->finish(report);
    if (json_dumpf(report, stdout, JSON_COMPACT) || puts("") < 0 || fflush(stdout))
        err(1, "cannot write a report");
    json_decref(report);
    reported_deliveries = stats.delivered;
    stats.latency = stats.reply_latency = (struct histogram){0};
}

int main(void)
{
    poller = epoll_create1(0);
    timer = timerfd_create(CLOCK_MONOTONIC, 0);
    if (poller < 0 || timer < 0 || signal(SIGPIPE, SIG_IGN) == SIG_ERR)
        err(1, "cannot start");
    watch(STDIN_FILENO, EPOLLIN, &has_command);
    watch(timer, EPOLLIN | EPOLLET, &timer);
    connections_start(poller);

    char *line = NULL;
    size_t capacity = 0;
    for (;;) {
        while (!has_command)
            serve_sockets(JOB_BLOCKED);
        if (getline(&line, &capacity, stdin) < 0)
            break;
        has_command = false;
        json_error_t error;
        json_t *command = json_loads(line, 0, &error);
        if (!command)
            errx(1, "bad command: %s", error.text);
        run_command(command);
        json_decref(command);
    }
    free(line);
    free(stats.fault);
    connections_stop();
    return 0;
}
