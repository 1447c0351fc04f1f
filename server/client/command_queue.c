#include "server/client/command_queue.h"

#include "base/incident.h"
#include "base/loop.h"

enum {
    MAX_WAITING_BYTES = 1024 * 1024,
    /* While all the command queues together hold more than this, each may hold much less. */
    CROWDED_TOTAL_BYTES = 64 * 1024 * 1024,
    CROWDED_WAITING_BYTES = 8 * 1024,
    COMMANDS_AT_A_TIME = 16, /* before other connections have a turn */
    MAX_OVERLAPPING = 64,    /* subscribes */
    COMMAND_BYTES = 128,     /* what a command counts for beside its text */
};

struct command {
    struct list link;
    command_fn *run; /* NULL once it has ended */
    size_t len;
    bool is_unpaid;
    char text[];
};

/* A subscription that takes effect once those before it have. */
struct held {
    struct list link;
    char channel[];
};

struct command_wait {
    struct list link;
    struct command_queue *command_queue; /* NULL once that is freed */
    void *owner;
};

struct command_queue {
    struct connection *connection;
    struct list commands; /* the first is the current one */
    size_t bytes;
    struct task task;
    struct timer throttle;
    struct access_check *check;
    size_t awaited_subscriptions;
    struct list held; /* some of those, oldest first */
    size_t held_count;
    command_fn *overlapping; /* what need not wait for them, or NULL */
    const char *refusal;     /* see command_queue_refuse() */
    struct list waits;
    bool is_busy; /* the current command has not yet called command_queue_then() */
};

static size_t total_bytes;
static const struct command_queue
    *running; /* the one whose command is being run, until it is freed */

static struct command *current_command(const struct command_queue *command_queue)
{
    return list_empty(&command_queue->commands)
               ? NULL
               : container_of(command_queue->commands.next, struct command, link);
}

static void drop_command(struct command_queue *command_queue)
{
    struct command *command =
        container_of(list_pop(&command_queue->commands), struct command, link);
    command_queue->bytes -= command->len + COMMAND_BYTES;
    total_bytes -= command->len + COMMAND_BYTES;
    free(command);
}

void command_queue_free(struct connection *connection)
{
    struct command_queue *command_queue = connection->command_queue;
    if (!command_queue)
        return;
    if (command_queue == running)
        running = NULL;
    if (command_queue->check)
        access_cancel(command_queue->check);
    for (struct list *link; (link = list_pop(&command_queue->waits));)
        container_of(link, struct command_wait, link)->command_queue = NULL;
    task_cancel(&command_queue->task);
    timer_stop(&command_queue->throttle);
    while (!list_empty(&command_queue->commands))
        drop_command(command_queue);
    for (struct list *link; (link = list_pop(&command_queue->held));)
        free(container_of(link, struct held, link));
    free(command_queue);
    connection->command_queue = NULL;
}

static uint64_t messages_a_second(void)
{
    const struct settings *settings = server_settings;
    return settings->message_rate ? settings->message_rate + settings->client_event_rate : 0;
}

void command_queue_charge(struct connection *connection, size_t messages)
{
    rate_spend(&connection->messages, loop_now_ms() * 1000, messages_a_second(), messages);
}

bool command_queue_afford_message(struct connection *connection)
{
    uint64_t rate = messages_a_second();
    /* A client that has just connected subscribes to everything at once. */
    return rate_allow(&connection->messages, loop_now_ms() * 1000, rate,
                      rate + server_settings->max_subscriptions);
}

static void on_throttle_end(struct timer *timer)
{
    task_defer(&container_of(timer, struct command_queue, throttle)->task);
}

/* The cap closes a client only at its next flush, and until then each answer may be large. */
static bool is_over_cap(const struct subscriber *subscriber)
{
    return subscriber->is_too_slow ||
           subscriber->backlog.bytes > server_settings->max_backlog_bytes;
}

static bool may_overlap(const struct command_queue *command_queue)
{
    const struct command *next = current_command(command_queue);
    if (!next->run && next->link.next != &command_queue->commands)
        next = container_of(next->link.next, struct command, link);
    return next->run && next->run == command_queue->overlapping &&
           command_queue->awaited_subscriptions < MAX_OVERLAPPING;
}

static bool is_waiting(const struct command_queue *command_queue)
{
    return command_queue->is_busy || command_queue->refusal ||
           (command_queue->awaited_subscriptions && !may_overlap(command_queue)) ||
           !list_empty(&command_queue->waits) || timer_running(&command_queue->throttle);
}

/* Runs commands until one has to wait. False if one closed the connection. */
static bool run_commands(struct command_queue *command_queue)
{
    struct connection *connection = command_queue->connection;
    for (size_t count = 0; !is_waiting(command_queue); count++) {
        if (!current_command(command_queue)->run)
            drop_command(command_queue);
        struct command *command = current_command(command_queue);
        if (!command) {
            command_queue_free(connection);
            break;
        }
        if (count == COMMANDS_AT_A_TIME) {
            task_defer(&command_queue->task);
            break;
        }
        if (command->is_unpaid &&
            (is_over_cap(&connection->subscriber) || !command_queue_afford_message(connection))) {
            command_queue_delay(connection);
            break;
        }
        command->is_unpaid = false;
        command_queue->is_busy = true;
        running = command_queue;
        command->run(connection, (struct slice){command->text, command->len});
        if (!running)
            return false;
        running = NULL;
    }
    return true;
}

static void release_held(struct command_queue *command_queue)
{
    struct connection *connection = command_queue->connection;
    while (command_queue->held_count &&
           command_queue->held_count == command_queue->awaited_subscriptions) {
        struct held *held = container_of(list_pop(&command_queue->held), struct held, link);
        command_queue->held_count--;
        hub_release(connection->app->hub, &connection->subscriber, slice_of(held->channel));
        free(held);
    }
}

static void on_task(struct task *task)
{
    struct command_queue *command_queue = container_of(task, struct command_queue, task);
    if (command_queue->refusal) {
        connection_refuse(command_queue->connection, 503, command_queue->refusal);
        return;
    }
    release_held(command_queue);
    run_commands(command_queue);
}

static struct command *add_command(struct connection *connection, command_fn *run,
                                   struct slice text)
{
    if (!connection->command_queue) {
        connection->command_queue = xmalloc(sizeof *connection->command_queue);
        *connection->command_queue =
            (struct command_queue){.connection = connection, .task.run = on_task};
        list_init(&connection->command_queue->commands);
        list_init(&connection->command_queue->waits);
        list_init(&connection->command_queue->held);
        task_defer(&connection->command_queue->task);
    }
    struct command *command = xmalloc(sizeof *command + text.len);
    *command = (struct command){.run = run, .len = text.len};
    if (text.len)
        memcpy(command->text, text.data, text.len);
    list_append(&connection->command_queue->commands, &command->link);
    connection->command_queue->bytes += text.len + COMMAND_BYTES;
    total_bytes += text.len + COMMAND_BYTES;
    return command;
}

void command_queue_add(struct connection *connection, command_fn *run, struct slice text)
{
    add_command(connection, run, text);
}

bool command_queue_is_overfull(const struct connection *connection)
{
    size_t limit = total_bytes > CROWDED_TOTAL_BYTES ? CROWDED_WAITING_BYTES : MAX_WAITING_BYTES;
    return connection->command_queue && connection->command_queue->bytes > limit;
}

bool command_queue_add_message(struct connection *connection, command_fn *run, struct slice text)
{
    if (command_queue_is_overfull(connection)) {
        static const char reason[] = "too many messages are waiting; see message-rate";
        incident_report(METRIC_REFUSED_MESSAGES, connection->app->id, SLICE_NONE, reason);
        connection_close(connection, CLOSE_OVERLOADED, reason);
        return false;
    }
    add_command(connection, run, text)->is_unpaid = true;
    /* At once, so that a client's last message counts even if its close comes in the same read. */
    return run_commands(connection->command_queue);
}

void command_queue_hold(struct connection *connection)
{
    connection->command_queue->is_busy = true;
}

struct slice command_queue_text(const struct connection *connection)
{
    const struct command *command =
        container_of(connection->command_queue->commands.next, struct command, link);
    return (struct slice){command->text, command->len};
}

void command_queue_await(struct connection *connection, struct access_check *check)
{
    if (check)
        connection->command_queue->check = check;
}

void command_queue_decided(struct connection *connection)
{
    connection->command_queue->check = NULL;
}

void command_queue_subscribe(struct connection *connection, const struct hub_request *request)
{
    struct command_queue *command_queue = connection->command_queue;
    struct hub_request in_turn = *request;
    in_turn.held = command_queue_is_early(connection);
    command_queue->awaited_subscriptions++;
    if (!hub_subscribe(connection->app->hub, &connection->subscriber, &in_turn)) {
        command_queue->awaited_subscriptions--;
    } else if (in_turn.held) {
        struct held *held = xcalloc(1, sizeof *held + request->channel.len + 1);
        memcpy(held->channel, request->channel.data, request->channel.len);
        list_append(&command_queue->held, &held->link);
        command_queue->held_count++;
    }
}

struct command_wait *command_queue_wait(struct connection *connection, void *owner)
{
    struct command_wait *wait = xmalloc(sizeof *wait);
    *wait = (struct command_wait){.command_queue = connection->command_queue, .owner = owner};
    list_append(&wait->command_queue->waits, &wait->link);
    return wait;
}

void *command_wait_end(struct command_wait *wait)
{
    void *owner = wait->command_queue ? wait->owner : NULL;
    if (wait->command_queue)
        task_defer(&wait->command_queue->task);
    list_remove(&wait->link);
    free(wait);
    return owner;
}

void command_queue_delay(struct connection *connection)
{
    timer_start(&connection->command_queue->throttle, 0, on_throttle_end);
}

void command_queue_then(struct connection *connection, command_fn *next)
{
    struct command_queue *command_queue = connection->command_queue;
    container_of(command_queue->commands.next, struct command, link)->run = next;
    command_queue->is_busy = false;
    if (next)
        command_queue->overlapping = NULL;
    task_defer(&command_queue->task);
}

void command_queue_overlap(struct connection *connection, command_fn *alike)
{
    struct command_queue *command_queue = connection->command_queue;
    command_queue->overlapping = command_queue->awaited_subscriptions ? alike : NULL;
    command_queue_then(connection, NULL);
}

bool command_queue_is_early(const struct connection *connection)
{
    return connection->command_queue->overlapping != NULL;
}

void command_queue_on_subscribed(struct connection *connection, struct slice channel)
{
    struct command_queue *command_queue = connection->command_queue;
    if (!command_queue || !command_queue->awaited_subscriptions)
        return;
    /* One that is held has ended instead. */
    list_for_each(link, &command_queue->held) {
        struct held *held = container_of(link, struct held, link);
        if (slice_is(channel, held->channel)) {
            list_remove(link);
            command_queue->held_count--;
            free(held);
        }
    }
    if (!--command_queue->awaited_subscriptions)
        command_queue->overlapping = NULL;
    task_defer(&command_queue->task);
}

void command_queue_refuse(struct connection *connection, const char *reason)
{
    struct command_queue *command_queue = connection->command_queue;
    command_queue->refusal = reason;
    task_defer(&command_queue->task);
}
