#include "channels/broker/redis/link/sentinel.h"

enum {
    PATIENCE_MS = 2000
};

static const struct redis_address *current(const struct redis_sentinel *sentinel)
{
    return &sentinel->url->addresses[sentinel->turn % sentinel->url->address_count];
}

static void on_answer(redisAsyncContext *hiredis, void *data, void *context)
{
    (void)hiredis;
    struct redis_sentinel *sentinel = context;
    const redisReply *reply = data;
    if (!redis_link_accept(sentinel->link, reply))
        return;
    struct redis_address master;
    if (reply->elements != 2 || !redis_address_set(&master, redis_reply_text(reply->element[0]),
                                                   redis_reply_text(reply->element[1]))) {
        redis_link_fail(sentinel->link, "it knows no master named %s", sentinel->url->master_name);
        return;
    }
    timer_stop(&sentinel->patience);
    sentinel->answered(sentinel, NULL, &master);
}

static void send_question(struct redis_sentinel *sentinel)
{
    redis_link_send(sentinel->link,
                    RESP_WORDS(SLICE("SENTINEL"), SLICE("GET-MASTER-ADDR-BY-NAME"),
                               slice_of(sentinel->url->master_name)),
                    NULL, on_answer, sentinel);
}

static void on_opened(void *owner, struct redis_link *link)
{
    struct redis_sentinel *sentinel = owner;
    redis_link_log_in(link, &sentinel->url->sentinel_login);
    send_question(sentinel);
}

static void on_failed(void *owner, const char *why)
{
    struct redis_sentinel *sentinel = owner;
    struct error error;
    error_set(&error, "Sentinel at %s: %s", redis_address_text(current(sentinel)).text, why);
    redis_sentinel_close(sentinel);
    sentinel->answered(sentinel, error.text, NULL);
}

static void on_impatience(struct timer *timer)
{
    redis_link_fail(container_of(timer, struct redis_sentinel, patience)->link,
                    "it did not answer");
}

void redis_sentinel_ask(struct redis_sentinel *sentinel)
{
    static const struct redis_link_listener listener = {on_opened, on_failed};
    if (timer_running(&sentinel->patience))
        return;
    timer_start(&sentinel->patience, PATIENCE_MS, on_impatience);
    if (sentinel->link)
        send_question(sentinel);
    else
        sentinel->link = redis_link_new(current(sentinel), sentinel->tls, &listener, sentinel);
}

void redis_sentinel_close(struct redis_sentinel *sentinel)
{
    timer_stop(&sentinel->patience);
    if (sentinel->link)
        sentinel->turn++;
    redis_link_free(sentinel->link);
    sentinel->link = NULL;
}
