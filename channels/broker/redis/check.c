/* `crier check`: tries what a worker needs of Redis, without joining the cluster. */
#include <stdarg.h>

#include "base/crypto.h"
#include "channels/broker/redis/app.h"

struct check {
    struct redis_tenant tenant;
    struct redis_session *session;
    const char *prefix;
    FILE *report;
    struct redis_ticket channel_ticket, pattern_ticket;
    unsigned awaited;
    bool lacking;
};

enum verdict {
    VERDICT_OK,
    VERDICT_WARNING,
    VERDICT_LACKING
};

__attribute__((format(printf, 3, 4))) static void say(struct check *check, enum verdict verdict,
                                                      const char *format, ...)
{
    static const char *const labels[] = {"ok", "warning", "lacking"};
    check->lacking |= verdict == VERDICT_LACKING;
    fprintf(check->report, "%-8s ", labels[verdict]);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(check->report, format, arguments);
    va_end(arguments);
    fputc('\n', check->report);
}

static void report_listening(struct check *check, const char *verb, const char *refusal)
{
    check->awaited--;
    if (refusal)
        say(check, VERDICT_LACKING, "%s under %s: %s", verb, check->prefix, refusal);
    else
        say(check, VERDICT_OK, "%s under %s", verb, check->prefix);
}

static void on_channel(struct redis_ticket *ticket, const char *refusal)
{
    report_listening(container_of(ticket, struct check, channel_ticket), "SUBSCRIBE", refusal);
}

static void on_pattern(struct redis_ticket *ticket, const char *refusal)
{
    report_listening(container_of(ticket, struct check, pattern_ticket), "PSUBSCRIBE", refusal);
}

static void on_commands_tried(redisAsyncContext *hiredis, void *data, void *context)
{
    (void)hiredis;
    struct check *check = context;
    const redisReply *reply = data;
    if (!reply)
        return;
    check->awaited--;
    if (reply->type == REDIS_REPLY_ERROR) {
        say(check, VERDICT_LACKING, "scripts on keys under %s: %s", check->prefix, reply->str);
        return;
    }
    struct slice fields = redis_reply_text(reply);
    struct slice refused = envelope_take(&fields);
    struct slice layout_problem = envelope_take(&fields);
    if (refused.len)
        say(check, VERDICT_LACKING, "commands in scripts: %.*s", SLICE_ARGS(refused));
    else
        say(check, VERDICT_OK, "scripts, and their commands on keys under %s", check->prefix);
    if (layout_problem.len)
        say(check, VERDICT_LACKING, "stored layout: %.*s", SLICE_ARGS(layout_problem));
    else
        say(check, VERDICT_OK, "stored layout");
}

static void on_memory_info(redisAsyncContext *hiredis, void *data, void *context)
{
    (void)hiredis;
    struct check *check = context;
    const redisReply *reply = data;
    if (!reply)
        return;
    check->awaited--;
    struct error warning;
    if (reply->type == REDIS_REPLY_ERROR)
        say(check, VERDICT_WARNING, "the eviction policy is unknown: %s", reply->str);
    else if (redis_may_evict(reply, &warning))
        say(check, VERDICT_WARNING, "%s", warning.text);
    else
        say(check, VERDICT_OK, "no key is evicted");
}

static void on_linked(struct redis_tenant *tenant)
{
    struct check *check = container_of(tenant, struct check, tenant);
    struct redis_session *session = check->session;
    say(check, VERDICT_OK, "reached %s at %s", session->server,
        redis_address_text(&session->address).text);
    if (session->library.problem.text[0])
        say(check, VERDICT_WARNING, "FCALL crier_publish will not work (FUNCTION): %s",
            session->library.problem.text);
    else
        say(check, VERDICT_OK, "FCALL crier_publish");

    char *name =
        xasprintf("%s" REDIS_OWN "check:%u", check->prefix, crypto_random_below(INT32_MAX));
    struct redis_patterns patterns;
    redis_patterns_init(&patterns, check->prefix, NULL, true);
    check->awaited = 4;
    redis_session_listen(session, SLICE("SUBSCRIBE"), slice_of(name), &check->channel_ticket);
    redis_session_listen(session, SLICE("PSUBSCRIBE"), slice_of(patterns.pairs[0].usual),
                         &check->pattern_ticket);
    redis_link_send(session->commands,
                    RESP_WORDS(SLICE("EVALSHA"), slice_of(session->digests[SCRIPT_CHECK]),
                               SLICE("1"), slice_of(name), tenant->prefix),
                    NULL, on_commands_tried, check);
    redis_link_send(session->commands, RESP_WORDS(SLICE("INFO"), SLICE("memory")), NULL,
                    on_memory_info, check);
    redis_patterns_free(&patterns);
    free(name);
}

static void on_unlinked(struct redis_tenant *tenant, const char *why)
{
    struct check *check = container_of(tenant, struct check, tenant);
    const struct redis_session *session = check->session;
    bool can_ask_another = !session->links_made && session->failures < session->url.address_count;
    say(check, can_ask_another ? VERDICT_WARNING : VERDICT_LACKING, "%s", why);
    check->awaited = can_ask_another;
}

static void ignore_message(struct redis_tenant *tenant, struct slice name, struct slice payload,
                           struct slice pattern)
{
    (void)tenant, (void)name, (void)payload, (void)pattern;
}

static void do_nothing(uv_timer_t *timer)
{
    (void)timer;
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

bool redis_check(const struct redis_options *options, const char *prefix, FILE *report)
{
    struct check check = {.tenant = {.prefix = slice_of(prefix),
                                     .linked = on_linked,
                                     .unlinked = on_unlinked,
                                     .message = ignore_message},
                          .prefix = prefix,
                          .report = report,
                          .channel_ticket.confirmed = on_channel,
                          .pattern_ticket.confirmed = on_pattern,
                          .awaited = 1};
    struct error error;
    check.session = redis_session_new(options, &error);
    if (!check.session) {
        say(&check, VERDICT_LACKING, "%s", error.text);
        return false;
    }
    check.session->quiet = true;
    redis_session_attach(check.session, &check.tenant);

    /* The session's timers do not keep the loop alive by themselves. */
    uv_timer_t *keep_alive = xmalloc(sizeof *keep_alive);
    uv_timer_init(loop_uv(), keep_alive);
    uv_timer_start(keep_alive, do_nothing, TIMER_TICK_MS, TIMER_TICK_MS);
    while (check.awaited)
        uv_run(loop_uv(), UV_RUN_ONCE);
    uv_close((uv_handle_t *)keep_alive, free_handle);

    redis_session_detach(check.session, &check.tenant);
    redis_session_free(check.session);
    return !check.lacking;
}
