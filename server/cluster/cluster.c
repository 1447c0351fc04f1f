/* Being one of the workers: knowing the others, hearing every question, and answering. */
#include <assert.h>
#include <limits.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/crypto.h"
#include "base/loop.h"
#include "base/rawjson.h"
#include "server/cluster/state.h"

enum {
    MAX_TOPICS = 16,
    READ_RETRY_MS = 250,
    CLOCK_SKEW_MS = 1000, /* between this machine and Redis's */
};

struct cluster_reply {
    struct broker *broker;
    struct buffer channel, message;
};

/* A read cannot be cancelled, so it outlives a cluster that no longer wants it. */
struct cluster_read {
    struct cluster *cluster;
};

static struct buffer own_worker;
static struct {
    const char *name;
    cluster_handler_fn *handler;
} topics[MAX_TOPICS];

void cluster_identify(size_t worker_index)
{
    char host[HOST_NAME_MAX + 1] = {0};
    gethostname(host, sizeof host - 1);
    own_worker.len = 0;
    buffer_add_char(&own_worker, '{');
    rawjson_add_string(&own_worker, "host", slice_of(host));
    rawjson_add_string(&own_worker, "listen", slice_of(server_settings->listen));
    rawjson_add_number(&own_worker, "worker", worker_index);
    rawjson_add_number(&own_worker, "pid", (uint64_t)getpid());
    buffer_add_char(&own_worker, '}');
}

struct slice cluster_own_worker(void)
{
    return buffer_slice(&own_worker);
}

void cluster_serve(const char *topic, cluster_handler_fn *handler)
{
    size_t i = 0;
    while (topics[i].name && strcmp(topics[i].name, topic) != 0)
        i++;
    assert(i < MAX_TOPICS - 1);
    topics[i].name = topic;
    topics[i].handler = handler;
}

struct cluster_worker *workers_get(struct table *workers, struct slice id)
{
    struct table_entry *entry = table_find(workers, id);
    if (entry || id.len != WORKER_ID_BYTES)
        return entry ? container_of(entry, struct cluster_worker, entry) : NULL;
    struct cluster_worker *worker = xcalloc(1, sizeof *worker);
    memcpy(worker->id, id.data, id.len);
    table_add(workers, &worker->entry, worker_id(worker->id));
    return worker;
}

void workers_drop(struct table *workers, struct table_entry *entry)
{
    struct cluster_worker *worker = container_of(entry, struct cluster_worker, entry);
    table_remove(workers, entry);
    free(worker->description);
    free(worker->answer);
    free(worker);
}

void cluster_reply(struct cluster_reply *reply, struct slice text)
{
    buffer_add(&reply->message, text);
    struct broker_publication publication = {.channel = buffer_slice(&reply->channel),
                                             .payload = buffer_slice(&reply->message)};
    reply->broker->ops->publish(reply->broker, &publication, 1, SLICE_NONE, NULL, NULL);
    buffer_free(&reply->channel);
    buffer_free(&reply->message);
    free(reply);
}

/* A topic of a newer release goes unanswered, which tells its asker that this worker did not act.
 */
static void hear(struct cluster *cluster, struct slice message, uint64_t asked_by_ms)
{
    struct slice asker = slice_split(&message, ' '), number = slice_split(&message, ' ');
    struct cluster_question question = {.topic = slice_split(&message, ' '),
                                        .asked_by_ms = asked_by_ms};
    question.subject = message;
    size_t i = 0;
    while (topics[i].name && !slice_is(question.topic, topics[i].name))
        i++;
    if (!topics[i].name || !message.data)
        return;
    if (slice_equal(asker, worker_id(cluster->id)))
        calls_on_own_question(cluster, number);
    struct cluster_reply *reply = xmalloc(sizeof *reply);
    *reply = (struct cluster_reply){.broker = cluster->app->broker};
    buffer_printf(&reply->channel, ANSWERS_PREFIX "%.*s", SLICE_ARGS(asker));
    buffer_printf(&reply->message, "%.*s %.*s ", SLICE_ARGS(number),
                  SLICE_ARGS(worker_id(cluster->id)));
    topics[i].handler(cluster->app, &question, reply);
}

static void abandon_read(struct cluster *cluster)
{
    if (cluster->read)
        cluster->read->cluster = NULL;
    cluster->read = NULL;
    timer_stop(&cluster->retry);
}

static void pause_clients(const struct cluster *cluster, bool is_paused)
{
    struct broker *broker = cluster->app->broker;
    broker->ops->pause(broker, is_paused);
}

static void set_cut_off(struct cluster *cluster)
{
    if (!cluster->cut_off_ms)
        cluster->cut_off_ms = loop_now_ms();
    pause_clients(cluster, true);
}

static void set_caught_up(struct cluster *cluster)
{
    cluster->cut_off_ms = 0;
    cluster->since_break = (struct stretch){0};
    pause_clients(cluster, false);
}

static void measure(struct cluster *cluster, const struct broker_page *page)
{
    cluster->since_break.is_broken |= page->start > cluster->position;
    for (size_t i = 0; cluster->since_break.is_broken && i < page->count; i++) {
        cluster->since_break.count++;
        cluster->since_break.bytes += page->messages[i].payload.len;
    }
}

/* A chain is also broken by a restart of Redis, which must not cost users their connections. So
 * only one that is long enough to have been trimmed, or old enough to have expired, counts. Half
 * of a limit is long, since the store has its own way to count. */
static bool has_missed(const struct cluster *cluster)
{
    const struct broker *broker = cluster->app->broker;
    const struct history_rule *rule = broker->ops->history_rule(broker, SLICE(WORKERS_CHANNEL));
    if (!cluster->since_break.is_broken || !rule)
        return false;
    return cluster->since_break.count > rule->max_events / 2 ||
           cluster->since_break.bytes > rule->max_bytes / 2 ||
           (cluster->cut_off_ms && loop_now_ms() - cluster->cut_off_ms > rule->max_age_ms);
}

static void catch_up(struct cluster *cluster);

static void on_retry(struct timer *timer)
{
    catch_up(container_of(timer, struct cluster, retry));
}

static void on_page(void *context, const char *error, const struct broker_page *page)
{
    struct cluster *cluster = ((struct cluster_read *)context)->cluster;
    free(context);
    if (!cluster)
        return;
    cluster->read = NULL;
    if (error) {
        timer_start(&cluster->retry, READ_RETRY_MS, on_retry);
        return;
    }
    measure(cluster, page);
    for (size_t i = 0; i < page->count; i++)
        hear(cluster, page->messages[i].payload, page->messages[i].position / 1000 + CLOCK_SKEW_MS);
    cluster->position = page->count ? page->messages[page->count - 1].position : page->head;
    if (has_missed(cluster)) {
        cluster->since_break = (struct stretch){0};
        cluster->missed(cluster->app);
    }
    cluster->is_behind = cluster->position < page->head || cluster->position < cluster->latest;
    if (!cluster->is_behind) {
        set_caught_up(cluster);
        return;
    }
    /* Its clients wait for as long as it gets on. */
    set_cut_off(cluster);
    catch_up(cluster);
}

static void catch_up(struct cluster *cluster)
{
    abandon_read(cluster);
    cluster->is_behind = true;
    cluster->latest = 0;
    cluster->read = xmalloc(sizeof *cluster->read);
    cluster->read->cluster = cluster;
    struct broker *broker = cluster->app->broker;
    struct broker_query query = {.channel = SLICE(WORKERS_CHANNEL),
                                 .since = cluster->position,
                                 .limit = BROKER_PAGE_MESSAGES};
    broker->ops->read(broker, &query, on_page, cluster->read);
}

/* Nothing is missed while the subscription lasts, even if a flush breaks the chain. */
static void on_question(void *owner, const struct broker_message *message)
{
    struct cluster *cluster = owner;
    if (!message->position) {
        hear(cluster, message->payload, 0);
    } else if (cluster->is_behind) {
        cluster->latest = message->position;
    } else {
        cluster->position = message->position;
        hear(cluster, message->payload, 0);
    }
}

static void on_member_added(void *owner, const struct broker_member *member)
{
    struct cluster *cluster = owner;
    struct cluster_worker *worker = workers_get(&cluster->workers, member->user_id);
    if (worker && !worker->description)
        worker->description = slice_dup(member->user_info);
}

static void on_member_removed(void *owner, struct slice id)
{
    struct cluster *cluster = owner;
    struct table_entry *entry = table_find(&cluster->workers, id);
    if (entry)
        workers_drop(&cluster->workers, entry);
    calls_on_departure(cluster, id);
}

static void forget_workers(struct cluster *cluster)
{
    while (cluster->workers.first)
        workers_drop(&cluster->workers, cluster->workers.first);
}

static void on_questions_ready(void *owner, const struct broker_snapshot *snapshot)
{
    struct cluster *cluster = owner;
    struct broker *broker = cluster->app->broker;
    forget_workers(cluster);
    for (size_t i = 0; i < snapshot->member_count; i++)
        on_member_added(cluster, &snapshot->members[i]);
    if (!cluster->member_ref) {
        if (cluster->position > snapshot->head)
            cluster->position = snapshot->head;
        cluster->member_ref = broker->ops->join(
            broker, cluster->questions,
            &(struct broker_member){worker_id(cluster->id), cluster_own_worker()}, cluster);
    }
    cluster->hears_questions = true;
    cluster->knows_workers = !snapshot->may_lack_members;
    abandon_read(cluster);
    cluster->is_behind = false;
    if (cluster->position != snapshot->head)
        catch_up(cluster);
    else
        set_caught_up(cluster);
    calls_send_waiting(cluster);
}

static void on_questions_interrupted(void *owner)
{
    struct cluster *cluster = owner;
    cluster->hears_questions = cluster->knows_workers = false;
    abandon_read(cluster);
    set_cut_off(cluster);
    calls_fail(cluster, "the link to Redis was lost");
}

static void on_joined(void *owner)
{
    struct cluster *cluster = owner;
    cluster->has_joined = true;
}

/* A Redis that is full must not keep a node out of service. It hears questions all the same. */
static void on_join_refused(void *owner, const char *why)
{
    (void)why;
    on_joined(owner);
}

static void on_answers_ready(void *owner, const struct broker_snapshot *snapshot)
{
    (void)snapshot;
    struct cluster *cluster = owner;
    cluster->hears_answers = true;
    calls_send_waiting(cluster);
}

static void on_answers_interrupted(void *owner)
{
    struct cluster *cluster = owner;
    cluster->hears_answers = false;
}

static void on_answer(void *owner, const struct broker_message *message)
{
    calls_on_answer(owner, message->payload);
}

struct cluster *cluster_new(struct app *app, void (*missed)(struct app *app))
{
    static const struct broker_listener questions = {.ready = on_questions_ready,
                                                     .interrupted = on_questions_interrupted,
                                                     .message = on_question,
                                                     .member_added = on_member_added,
                                                     .member_removed = on_member_removed,
                                                     .joined = on_joined,
                                                     .refused = on_join_refused};
    static const struct broker_listener answers = {
        .ready = on_answers_ready, .interrupted = on_answers_interrupted, .message = on_answer};
    struct cluster *cluster = xmalloc(sizeof *cluster);
    /* Clients may connect before Redis is first reached, so it has been cut off since its start. */
    *cluster = (struct cluster){
        .app = app, .missed = missed, .position = clock_wall_us() - CLOCK_SKEW_MS * UINT64_C(1000)};
    set_cut_off(cluster);
    unsigned char random[WORKER_ID_BYTES / 2];
    crypto_random(random, sizeof random);
    buffer_add_text(&cluster->answers_channel, ANSWERS_PREFIX);
    hex_encode(&cluster->answers_channel, random, sizeof random);
    memcpy(cluster->id, cluster->answers_channel.data + strlen(ANSWERS_PREFIX), WORKER_ID_BYTES);
    struct broker *broker = app->broker;
    cluster->questions =
        broker->ops->subscribe(broker, SLICE(WORKERS_CHANNEL), &questions, cluster);
    cluster->answers =
        broker->ops->subscribe(broker, buffer_slice(&cluster->answers_channel), &answers, cluster);
    return cluster;
}

void cluster_free(struct cluster *cluster)
{
    if (!cluster)
        return;
    struct broker *broker = cluster->app->broker;
    calls_fail(cluster, "the app is shutting down");
    abandon_read(cluster);
    if (cluster->member_ref)
        broker->ops->leave(broker, cluster->member_ref);
    broker->ops->unsubscribe(broker, cluster->questions);
    broker->ops->unsubscribe(broker, cluster->answers);
    forget_workers(cluster);
    buffer_free(&cluster->answers_channel);
    free(cluster);
}

bool cluster_is_joined(const struct cluster *cluster)
{
    return cluster->has_joined && cluster->hears_questions && !cluster->is_behind;
}
