#include "server/admin/prefix_search.h"

#include <ctype.h>

#include "base/error.h"
#include "base/rawjson.h"
#include "base/string_list.h"
#include "base/timer.h"
#include "channels/broker/redis/redis_broker.h"
#include "channels/broker/redis/shards/shards.h"

enum {
    LISTEN_MS = 5000,
    MAX_SEARCHES = 8,
    MAX_NAMES = 20,
    MAX_NAME_BYTES = 512
};

static struct search {
    const struct app *app; /* NULL while it is unused */
    struct exchange *exchange;
    struct slice channel; /* in the exchange's request */
    struct buffer pattern;
    struct redis_subscription subscription;
    struct timer timer;
    struct string_list names;
} searches[MAX_SEARCHES];

static struct search *search_of(struct redis_subscription *subscription)
{
    return container_of(subscription, struct search, subscription);
}

static void finish(struct search *search, int status, const char *problem)
{
    redis_unlisten(&search->subscription);
    timer_stop(&search->timer);
    struct buffer body = {0};
    buffer_add_text(&body, "{\"names\":[");
    for (size_t i = 0; i < search->names.count; i++) {
        rawjson_separate(&body);
        rawjson_quote(&body, slice_of(search->names.items[i]));
    }
    buffer_add_text(&body, "]}\n");
    if (problem)
        exchange_fail(search->exchange, status, problem);
    else
        exchange_json(search->exchange, 200, buffer_slice(&body));
    buffer_free(&body);
    buffer_free(&search->pattern);
    string_list_free(&search->names);
    search->app = NULL;
}

static void on_lost(struct redis_subscription *subscription)
{
    finish(search_of(subscription), 503, "Redis is unreachable");
}

static void on_time_up(struct timer *timer)
{
    struct search *search = container_of(timer, struct search, timer);
    if (redis_subscription_shard(&search->subscription))
        finish(search, 200, NULL);
    else
        on_lost(&search->subscription);
}

static void on_refused(struct redis_subscription *subscription, const char *error)
{
    if (strstr(error, "NOPERM"))
        finish(search_of(subscription), 403,
               "Redis's ACL does not let crier listen outside its prefix");
    else
        finish(search_of(subscription), 503, "Redis refused to listen");
}

/* `head` is what precedes the channel's name. It may hold another app's prefix anywhere, since a
 * framework may put its own before that. */
static bool may_be_meant_for(const struct app *own, struct slice name, struct slice head)
{
    if (slice_starts(name, slice_of(own->redis_prefix)))
        return !isalnum((unsigned char)head.data[head.len - !!head.len]) ||
               head.len <= strlen(own->redis_prefix);
    for_each_app(app) {
        if (app != own && memmem(name.data, name.len, app->redis_prefix, strlen(app->redis_prefix)))
            return false;
    }
    /* The end of a longer word is another channel. */
    return slice_starts(slice_of(own->redis_prefix), head) ||
           !isalnum((unsigned char)head.data[head.len - 1]);
}

static void on_message(struct redis_subscription *subscription, struct slice name,
                       struct slice payload)
{
    (void)payload;
    struct search *search = search_of(subscription);
    if (search->names.count == MAX_NAMES || name.len > MAX_NAME_BYTES ||
        !may_be_meant_for(search->app, name,
                          (struct slice){name.data, name.len - search->channel.len}))
        return;
    for (size_t i = 0; i < search->names.count; i++)
        if (slice_is(name, search->names.items[i]))
            return;
    string_list_add(&search->names, name);
}

void prefix_search_start(struct app *app, struct exchange *exchange, struct slice channel)
{
    static const struct redis_subscription_listener listener = {
        .lost = on_lost, .refused = on_refused, .message = on_message};
    struct search *search = searches;
    while (search < searches + MAX_SEARCHES && search->app)
        search++;
    if (!server_settings->redis) {
        exchange_fail(exchange, 400, "crier runs without Redis, so it hears no PUBLISH");
        return;
    }
    if (search == searches + MAX_SEARCHES) {
        exchange_fail(exchange, 429, "too many searches are running; try again in a moment");
        return;
    }
    *search = (struct search){.app = app, .exchange = exchange, .channel = channel};
    /* A worker may hold each pattern once. The stars set this one apart from other searches, and
     * the escapes from the broker's. */
    for (const struct search *each = searches; each <= search; each++)
        buffer_add_char(&search->pattern, '*');
    for (size_t i = 0; i < channel.len; i++)
        buffer_printf(&search->pattern, "\\%c", channel.data[i]);
    timer_start(&search->timer, LISTEN_MS, on_time_up);
    redis_listen(redis_broker_client(app->broker), &search->subscription, REDIS_PATTERN,
                 buffer_slice(&search->pattern), &listener);
}

void prefix_searches_close(const struct app *app)
{
    for (struct search *search = searches; search < searches + MAX_SEARCHES; search++)
        if (search->app == app)
            finish(search, 503, "the app is shutting down");
}
