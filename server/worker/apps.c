#include "server/worker/apps.h"

#include <unistd.h>

#include "base/timer.h"
#include "channels/broker/memory/memory_broker.h"
#include "channels/broker/redis/redis_broker.h"
#include "channels/event.h"
#include "channels/hub.h"
#include "server/admin/admin.h"
#include "server/client/credentials.h"
#include "server/cluster/cluster.h"
#include "server/pusher/webhooks.h"
#include "server/settings/redis.h"
#include "server/transport/relay.h"
#include "server/users/revocations.h"

static struct hook_runner *hook_runner;
static struct redis_options redis_options;
static struct redis_session *redis_session;
static struct timer first_contact;
static bool have_been_up;

enum {
    /* For a long-poll's last answer to cross from another worker, before a removed app's relay
     * goes. */
    LAST_ANSWERS_MS = 200
};

/* What is being stopped: a whole app, or only its former webhooks. */
struct removal {
    struct list link;
    struct app *app;           /* owned, or NULL */
    struct webhooks *webhooks; /* owned */
    struct timer delay;
    bool has_stopped;
};

static struct list removals = LIST_INITIALIZER(removals);
static void (*all_stopped)(void);

static void on_transition(void *context, const struct broker_transition *transition)
{
    const struct app *app = context;
    webhooks_transition(app->webhooks, transition);
}

static uint64_t webhooks_done_before_ms(void *context)
{
    const struct app *app = context;
    return webhooks_sent_before_ms(app->webhooks);
}

static void on_cache_miss(void *context, struct slice channel)
{
    const struct app *app = context;
    webhooks_cache_miss(app->webhooks, channel);
}

static void set_broker_options(struct app *app)
{
    const struct app_settings *settings = app->settings;
    app->broker_options = (struct broker_options){
        .prefix = app->redis_prefix,
        .history = &settings->history,
        .max_payload_bytes = event_max_payload(server_settings->max_event_bytes),
        .announce_counts = settings->subscription_counts,
        .record_publish = settings->record_publish,
        .leave_grace_ms = server_settings->leave_grace_ms,
        .offline_grace_ms = server_settings->offline_grace_ms,
        .transition = app->webhooks ? on_transition : NULL,
        .delivered_before_ms = webhooks_done_before_ms,
        .context = app,
    };
}

static void take_settings(struct app *app, const struct app_settings *settings)
{
    app->settings = settings;
    if (settings == server_settings->apps)
        first_app = app;
}

struct access *app_load_access(const struct app_settings *settings, struct error *error)
{
    struct access *access = access_new(&settings->access, hook_runner, error);
    if (access && (app_by_id(slice_of(settings->access.app_id)) || revocations_read(access, error)))
        return access;
    access_free(access);
    error_set(error, "app \"%s\": %s", settings->access.app_id, error->text);
    return NULL;
}

void app_open(const struct app_settings *settings, struct access *access)
{
    access_start(access);
    struct app *app = xmalloc(sizeof *app);
    *app = (struct app){.id = xstrdup(settings->access.app_id),
                        .key = xstrdup(settings->access.app_key),
                        .redis_prefix = xstrdup(settings->redis_prefix),
                        .access = access};
    take_settings(app, settings);
    app_register(app);
    app->webhooks = webhooks_new(&settings->webhooks, app->access);
    set_broker_options(app);
    app->broker = redis_session ? redis_broker_new(redis_session, &app->broker_options)
                                : memory_broker_new(&app->broker_options);
    app->hub = hub_new(&(struct hub_options){.app_id = app->id,
                                             .broker = app->broker,
                                             .max_event_bytes = server_settings->max_event_bytes,
                                             .client_events = settings->client_events,
                                             .cache_missed = on_cache_miss,
                                             .context = app});
    app->relay = relay_new(app->broker);
    app->cluster = cluster_new(app, orders_missed);
    app->revocations = revocations_follow(app);
}

static void free_app(struct app *app)
{
    app->broker->ops->free(app->broker);
    hub_free(app->hub);
    webhooks_free(app->webhooks);
    access_free(app->access);
    free(app->id);
    free(app->key);
    free(app->redis_prefix);
    free(app);
}

static struct removal *add_removal(struct app *app, struct webhooks *webhooks)
{
    struct removal *removal = xmalloc(sizeof *removal);
    *removal = (struct removal){.app = app, .webhooks = webhooks};
    list_append(&removals, &removal->link);
    return removal;
}

static void report_if_all_stopped(void)
{
    list_for_each(link, &removals)
        if (!container_of(link, struct removal, link)->has_stopped)
            return;
    if (all_stopped)
        all_stopped();
}

static void on_stopped(void *context)
{
    struct removal *removal = context;
    removal->has_stopped = true;
    report_if_all_stopped();
}

static void on_broker_stopped(void *context, const char *error)
{
    struct removal *removal = context;
    if (error)
        log_warn("app %s could not leave the cluster in order: %s", removal->app->id, error);
    webhooks_stop(removal->app->webhooks, on_stopped, removal);
}

static void leave_channels(struct app *app)
{
    admin_leave(app);
    relay_free(app->relay);
    cluster_free(app->cluster);
    revocations_free(app->revocations);
    app->relay = NULL;
    app->cluster = NULL;
    app->revocations = NULL;
}

static void stop_app(struct timer *timer)
{
    struct removal *removal = container_of(timer, struct removal, delay);
    struct app *app = removal->app;
    leave_channels(app);
    hub_stop(app->hub);
    app->broker->ops->stop(app->broker, on_broker_stopped, removal);
}

/* IRC clients name no key, and their app is never removed. */
static void close_connections(const struct app *app, int code, const char *reason)
{
    for (struct connection *each = connections_next(NULL), *next; each; each = next) {
        next = connections_next(each);
        if (each->app == app && connection_speaks_pusher(each))
            connection_close(each, code, reason);
    }
}

void app_remove(struct app *app, bool will_return)
{
    app_unregister(app);
    if (app == first_app)
        first_app = NULL;
    close_connections(app, will_return ? CLOSE_RECONNECT : CLOSE_UNKNOWN_APP,
                      will_return ? "the app's settings have changed" : "the app has been removed");
    timer_start(&add_removal(app, NULL)->delay, LAST_ANSWERS_MS, stop_app);
}

bool apps_free_removed(void)
{
    list_for_each(link, &removals) {
        struct removal *removal = container_of(link, struct removal, link);
        if (!removal->has_stopped)
            continue;
        list_remove(link);
        webhooks_free(removal->webhooks);
        if (removal->app)
            free_app(removal->app);
        free(removal);
    }
    return list_empty(&removals);
}

bool apps_still_use_prefix(const char *prefix)
{
    list_for_each(link, &removals) {
        const struct app *app = container_of(link, struct removal, link)->app;
        if (app && server_settings->redis &&
            (slice_starts(slice_of(prefix), slice_of(app->redis_prefix)) ||
             slice_starts(slice_of(app->redis_prefix), slice_of(prefix))))
            return true;
    }
    return false;
}

static void review_connections(const struct app *app, const struct app_settings *old)
{
    const struct app_settings *now = app->settings;
    bool has_other_rules =
        !string_list_equal(&old->access.public_channels, &now->access.public_channels) ||
        !string_list_equal(&old->access.jwt_channels, &now->access.jwt_channels);
    bool is_stricter = now->require_auth && !old->require_auth;
    for (struct connection *each = has_other_rules || is_stricter ? connections_next(NULL) : NULL;
         each; each = connections_next(each)) {
        if (each->app != app || !connection_speaks_pusher(each))
            continue;
        if (has_other_rules)
            credentials_review(each);
        if (is_stricter && !credentials_are_vouched(each))
            credentials_watch(each);
    }
}

void app_update(struct app *app, const struct app_settings *settings, struct access *access)
{
    const struct app_settings *old = app->settings;
    take_settings(app, settings);
    if (strcmp(app->key, settings->access.app_key) != 0) {
        close_connections(app, CLOSE_UNKNOWN_APP, "the app's key has changed");
        app_unregister(app);
        free(app->key);
        app->key = xstrdup(settings->access.app_key);
        app_register(app);
    }
    access_replace(app->access, access);
    struct webhooks *former = app->webhooks;
    app->webhooks = webhooks_succeed(former, &settings->webhooks, app->access);
    if (former)
        webhooks_stop(former, on_stopped, add_removal(NULL, former));
    set_broker_options(app);
    app->broker->ops->reconfigure(app->broker);
    hub_allow_client_events(app->hub, settings->client_events);
    review_connections(app, old);
}

bool apps_are_ready(void)
{
    for_each_app(app) {
        if (!cluster_is_joined(app->cluster) || !revocations_are_loaded(app->revocations))
            return false;
    }
    return true;
}

bool apps_have_been_up(void)
{
    have_been_up = have_been_up || apps_are_ready();
    return have_been_up;
}

static void await_first_contact(struct timer *timer)
{
    if (!apps_have_been_up())
        timer_start(timer, 0, await_first_contact);
}

bool apps_open(const struct settings *settings, size_t worker_index, struct error *error)
{
    server_settings = settings;
    cluster_identify(worker_index);
    orders_serve();
    hook_runner = hook_runner_new(settings->hook_threads, settings->hook_timeout_ms);
    if (settings->redis) {
        redis_options = settings_redis_options(settings);
        redis_session =
            redis_session_new(&redis_options, settings->workers > 1 ? getppid() : getpid(), error);
        if (!redis_session)
            return false;
    }
    for (size_t i = 0; i < settings->app_count; i++) {
        struct access *access = app_load_access(&settings->apps[i], error);
        if (!access)
            return false;
        app_open(&settings->apps[i], access);
    }
    await_first_contact(&first_contact);
    return true;
}

void apps_stop(void (*done)(void))
{
    all_stopped = done;
    timer_stop(&first_contact);
    for (struct app *app; (app = app_next(NULL));) {
        app_unregister(app);
        stop_app(&add_removal(app, NULL)->delay);
    }
    report_if_all_stopped();
}

void apps_close(void)
{
    timer_stop(&first_contact);
    apps_free_removed();
    for (struct app *app; (app = app_next(NULL));) {
        app_unregister(app);
        leave_channels(app);
        free_app(app);
    }
    first_app = NULL;
    if (redis_session)
        redis_session_free(redis_session);
    hook_runner_free(hook_runner);
}
