#include "server/client/agenda.h"

#include "base/incident.h"
#include "base/loop.h"

enum {
    MAX_WAITING_BYTES = 1024 * 1024,
    /* While all the agendas together hold more than this, each may hold much less. */
    CROWDED_TOTAL_BYTES = 64 * 1024 * 1024,
    CROWDED_WAITING_BYTES = 8 * 1024,
    STEPS_AT_A_TIME = 16, /* before other connections have a turn */
    STEP_BYTES = 128,     /* what a step counts for beside its text */
};

struct step {
    struct list link;
    step_fn *run; /* NULL once it has ended */
    size_t len;
    bool is_unpaid;
    char text[];
};

struct agenda {
    struct connection *connection;
    struct list steps; /* the first is the current one */
    size_t bytes;
    struct task task;
    struct timer throttle;
    struct access_check *check;
    size_t awaited_subscriptions;
    bool is_busy; /* the current step has not yet called agenda_then() */
};

static size_t total_bytes;
static const struct agenda *running; /* the one whose step is being run, until it is freed */

static struct step *current_step(const struct agenda *agenda)
{
    return list_empty(&agenda->steps) ? NULL : container_of(agenda->steps.next, struct step, link);
}

static void drop_step(struct agenda *agenda)
{
    struct step *step = container_of(list_pop(&agenda->steps), struct step, link);
    agenda->bytes -= step->len + STEP_BYTES;
    total_bytes -= step->len + STEP_BYTES;
    free(step);
}

void agenda_free(struct connection *connection)
{
    struct agenda *agenda = connection->agenda;
    if (!agenda)
        return;
    if (agenda == running)
        running = NULL;
    if (agenda->check)
        access_cancel(agenda->check);
    task_cancel(&agenda->task);
    timer_stop(&agenda->throttle);
    while (!list_empty(&agenda->steps))
        drop_step(agenda);
    free(agenda);
    connection->agenda = NULL;
}

bool agenda_afford_message(struct connection *connection)
{
    const struct settings *settings = server_settings;
    uint64_t rate =
        settings->message_rate ? settings->message_rate + settings->client_event_rate : 0;
    /* A client that has just connected subscribes to everything at once. */
    return rate_allow(&connection->messages, loop_now_ms() * 1000, rate,
                      rate + settings->max_subscriptions);
}

static void on_throttle_end(struct timer *timer)
{
    task_defer(&container_of(timer, struct agenda, throttle)->task);
}

/* The cap closes a client only at its next flush, and until then each answer may be large. */
static bool is_over_cap(const struct subscriber *subscriber)
{
    return subscriber->fate == SUBSCRIBER_TOO_SLOW ||
           subscriber->backlog.bytes > server_settings->max_backlog_bytes;
}

/* Runs steps until one has to wait. False if one closed the connection. */
static bool run_steps(struct agenda *agenda)
{
    struct connection *connection = agenda->connection;
    for (size_t count = 0; !agenda->is_busy && !agenda->awaited_subscriptions; count++) {
        if (!current_step(agenda)->run)
            drop_step(agenda);
        struct step *step = current_step(agenda);
        if (!step) {
            agenda_free(connection);
            break;
        }
        if (count == STEPS_AT_A_TIME) {
            task_defer(&agenda->task);
            break;
        }
        if (step->is_unpaid &&
            (is_over_cap(&connection->subscriber) || !agenda_afford_message(connection))) {
            timer_start(&agenda->throttle, 0, on_throttle_end);
            break;
        }
        step->is_unpaid = false;
        agenda->is_busy = true;
        running = agenda;
        step->run(connection, (struct slice){step->text, step->len});
        if (!running)
            return false;
        running = NULL;
    }
    return true;
}

static void on_task(struct task *task)
{
    run_steps(container_of(task, struct agenda, task));
}

static struct step *add_step(struct connection *connection, step_fn *run, struct slice text)
{
    if (!connection->agenda) {
        connection->agenda = xmalloc(sizeof *connection->agenda);
        *connection->agenda = (struct agenda){.connection = connection, .task.run = on_task};
        list_init(&connection->agenda->steps);
        task_defer(&connection->agenda->task);
    }
    struct step *step = xmalloc(sizeof *step + text.len);
    *step = (struct step){.run = run, .len = text.len};
    if (text.len)
        memcpy(step->text, text.data, text.len);
    list_append(&connection->agenda->steps, &step->link);
    connection->agenda->bytes += text.len + STEP_BYTES;
    total_bytes += text.len + STEP_BYTES;
    return step;
}

void agenda_add(struct connection *connection, step_fn *run, struct slice text)
{
    add_step(connection, run, text);
}

bool agenda_add_message(struct connection *connection, step_fn *run, struct slice text)
{
    size_t limit = total_bytes > CROWDED_TOTAL_BYTES ? CROWDED_WAITING_BYTES : MAX_WAITING_BYTES;
    if (connection->agenda && connection->agenda->bytes > limit) {
        static const char reason[] = "too many messages are waiting; see message-rate";
        incident_report(METRIC_REFUSED_MESSAGES, connection->app->id, SLICE_NONE, reason);
        connection_close(connection, CLOSE_OVERLOADED, reason);
        return false;
    }
    add_step(connection, run, text)->is_unpaid = true;
    /* At once, so that a client's last message counts even if its close comes in the same read. */
    return run_steps(connection->agenda);
}

void agenda_hold(struct connection *connection)
{
    connection->agenda->is_busy = true;
}

struct slice agenda_text(const struct connection *connection)
{
    const struct step *step = container_of(connection->agenda->steps.next, struct step, link);
    return (struct slice){step->text, step->len};
}

void agenda_await(struct connection *connection, struct access_check *check)
{
    if (check)
        connection->agenda->check = check;
}

void agenda_decided(struct connection *connection)
{
    connection->agenda->check = NULL;
}

void agenda_subscribe(struct connection *connection, const struct hub_request *request)
{
    connection->agenda->awaited_subscriptions++;
    if (!hub_subscribe(connection->app->hub, &connection->subscriber, request))
        connection->agenda->awaited_subscriptions--;
}

void agenda_then(struct connection *connection, step_fn *next)
{
    struct agenda *agenda = connection->agenda;
    container_of(agenda->steps.next, struct step, link)->run = next;
    agenda->is_busy = false;
    task_defer(&agenda->task);
}

void agenda_on_subscribed(struct connection *connection)
{
    struct agenda *agenda = connection->agenda;
    if (agenda && agenda->awaited_subscriptions && !--agenda->awaited_subscriptions)
        task_defer(&agenda->task);
}
