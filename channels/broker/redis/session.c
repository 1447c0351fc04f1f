#include "channels/broker/redis/session.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/crypto.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/metrics.h"
#include "base/timer.h"
#include "channels/broker/redis/library.h"
#include "channels/broker/redis/redis_broker.h"
#include "channels/broker/redis/shards/info.h"

enum {
    CHECK_MS = 2000,
    /* Another worker may have replaced the library at the same moment, from an older copy. */
    CHECK_AGAIN_MS = 250
};

struct redis_session {
    struct redis_shards *shards;
    struct redis_client *client;
    char *node;
    struct list servers;
    size_t app_count;
    int impaired_apps;
};

struct redis_server {
    struct list link; /* unlinked once it has no user, while a check is left */
    struct redis_session *session;
    struct redis_shard *shard;
    struct list users;
    struct redis_patterns *patterns;
    char *id;
    uint64_t serving_since;

    struct task check;
    struct timer timer;
    long long revision;
    struct error problem, logged_problem;
    bool is_checking, wants_check, wants_reload, is_known, evicts;
};

static struct redis_server_user *user_of(struct list *link)
{
    return container_of(link, struct redis_server_user, link);
}

static void ask(struct redis_server *server, const struct slice *words, size_t count,
                redis_replied_fn *replied)
{
    redis_call(server->session->client,
               &(struct redis_request){.words = words, .count = count, .shard = server->shard},
               replied, server);
}

static void free_server(struct redis_server *server)
{
    free(server->id);
    free(server);
}

void redis_server_check_soon(struct redis_server *server)
{
    server->wants_check = server->is_checking;
    if (!server->is_checking)
        task_defer(&server->check);
}

void redis_server_reload_soon(struct redis_server *server)
{
    server->wants_reload = true;
    redis_server_check_soon(server);
}

static void on_timer(struct timer *timer)
{
    redis_server_check_soon(container_of(timer, struct redis_server, timer));
}

static void finish_check(struct redis_server *server, uint64_t next_in_ms)
{
    server->is_checking = false;
    if (!list_linked(&server->link)) {
        free_server(server);
        return;
    }
    if (server->problem.text[0] && strcmp(server->problem.text, server->logged_problem.text) != 0)
        log_warn("FCALL crier_publish may not work; all else does. %s", server->problem.text);
    server->logged_problem = server->problem;
    server->is_known = true;
    timer_start(&server->timer, next_in_ms, on_timer);
    if (server->wants_check)
        redis_server_check_soon(server);
    list_for_each(link, &server->users) {
        user_of(link)->checked_version = user_of(link)->offered_version;
        user_of(link)->was_accepted =
            !server->problem.text[0] && server->revision <= REDIS_LIBRARY_REVISION;
        user_of(link)->checked(user_of(link));
    }
}

static void note_problem(struct redis_server *server, const struct redis_result *result)
{
    if (result->error && result->reply && !strstr(result->error, "Function not found"))
        error_set(&server->problem, "%s", result->error);
}

static void on_installed(void *context, const struct redis_result *result)
{
    note_problem(context, result);
    finish_check(context, result->error ? CHECK_MS : CHECK_AGAIN_MS);
}

/* Puts the user's line into `apps`, unless that has the same rules or newer ones. Says if it did.
 */
static bool merge_line(struct buffer *apps, const struct redis_server_user *user)
{
    struct buffer line = {0}, others = {0};
    hex_encode(&line, user->prefix.data, user->prefix.len);
    buffer_add_char(&line, ' ');
    size_t name_len = line.len;
    hex_encode(&line, user->guard_key, strlen(user->guard_key));
    buffer_printf(&line, " %" PRIu64 " %s\n", user->version, user->rules);

    bool is_needed = true;
    for (struct slice rest = buffer_slice(apps); rest.len;) {
        struct slice old = slice_split(&rest, '\n');
        uint64_t version;
        if (slice_take(&old, (struct slice){line.data, name_len})) {
            slice_split(&old, ' ');
            is_needed = !slice_to_u64(slice_split(&old, ' '), &version) ||
                        (version < user->version && !slice_is(old, user->rules));
        } else {
            buffer_add(&others, old);
            buffer_add_char(&others, '\n');
        }
    }
    if (is_needed) {
        apps->len = 0;
        buffer_add(apps, buffer_slice(&others));
        buffer_add(apps, buffer_slice(&line));
    }
    buffer_free(&line);
    buffer_free(&others);
    return is_needed;
}

/* One library serves every app on the master, whichever nodes run them, so it is edited. */
static void on_status(void *context, const struct redis_result *result)
{
    struct redis_server *server = context;
    struct buffer apps = {0};
    if (!result->error && result->reply->elements == 2) {
        buffer_add(&apps, redis_reply_text(result->reply->element[1]));
        if (!server->is_known)
            server->serving_since = (uint64_t)result->reply->element[0]->integer;
    }
    if (server->revision <= REDIS_LIBRARY_REVISION)
        note_problem(server, result);
    bool has_changed =
        apps.len && (server->wants_reload || server->revision < REDIS_LIBRARY_REVISION);
    server->wants_reload = false;
    list_for_each(link, &server->users) {
        user_of(link)->offered_version = user_of(link)->version;
        has_changed |= user_of(link)->rules && merge_line(&apps, user_of(link));
    }

    if (has_changed && server->revision <= REDIS_LIBRARY_REVISION && result->reply &&
        !server->problem.text[0]) {
        struct buffer source = {0};
        redis_library_source(&source, buffer_slice(&apps));
        ask(server,
            RESP_WORDS(SLICE("FUNCTION"), SLICE("LOAD"), SLICE("REPLACE"), buffer_slice(&source)),
            on_installed);
        buffer_free(&source);
    } else {
        finish_check(server, CHECK_MS);
    }
    buffer_free(&apps);
}

static void on_revision(void *context, const struct redis_result *result)
{
    struct redis_server *server = context;
    server->revision = result->error ? 0 : result->reply->integer;
    note_problem(server, result);
}

static void on_info(void *context, const struct redis_result *result)
{
    struct redis_server *server = context;
    free(server->id);
    server->id = slice_dup(result->error ? SLICE("") : redis_info_field(result->reply, "run_id"));
}

static void on_stats(void *context, const struct redis_result *result)
{
    struct slice count =
        result->error ? SLICE_NONE : redis_info_field(result->reply, "evicted_keys");
    ((struct redis_server *)context)->evicts |= count.len && !slice_is(count, "0");
}

static void check(struct task *task)
{
    struct redis_server *server = container_of(task, struct redis_server, check);
    server->is_checking = true;
    server->wants_check = false;
    server->problem.text[0] = '\0';
    if (!server->id || !*server->id)
        ask(server, RESP_WORDS(SLICE("INFO"), SLICE("server")), on_info);
    if (!server->evicts)
        ask(server, RESP_WORDS(SLICE("INFO"), SLICE("stats")), on_stats);
    ask(server, RESP_WORDS(SLICE("FCALL"), SLICE("crier_revision"), SLICE("0")), on_revision);
    ask(server, RESP_WORDS(SLICE("FCALL"), SLICE("crier_status"), SLICE("0")), on_status);
}

static struct redis_server *server_for(struct redis_session *session, struct redis_shard *shard)
{
    list_for_each(link, &session->servers)
        if (container_of(link, struct redis_server, link)->shard == shard)
            return container_of(link, struct redis_server, link);
    struct redis_server *server = xmalloc(sizeof *server);
    *server = (struct redis_server){.session = session,
                                    .shard = shard,
                                    .patterns = redis_patterns_new(shard, &session->app_count),
                                    .check.run = check};
    list_init(&server->users);
    list_append(&session->servers, &server->link);
    return server;
}

struct redis_server *redis_server_join(struct redis_session *session, struct redis_shard *shard,
                                       struct redis_server_user *user)
{
    struct redis_server *server = server_for(session, shard);
    list_append(&server->users, &user->link);
    redis_server_check_soon(server);
    return server;
}

void redis_server_leave(struct redis_server *server, struct redis_server_user *user)
{
    list_remove(&user->link);
    if (!list_empty(&server->users))
        return;
    list_remove(&server->link);
    task_cancel(&server->check);
    timer_stop(&server->timer);
    redis_patterns_free(server->patterns);
    if (!server->is_checking)
        free_server(server);
}

const char *redis_server_id(const struct redis_server *server)
{
    return server->is_known ? server->id : NULL;
}

bool redis_server_evicts(const struct redis_server *server)
{
    return server->evicts;
}

uint64_t redis_server_serving_since(const struct redis_server *server)
{
    return server->serving_since;
}

struct redis_patterns *redis_server_patterns(const struct redis_server *server)
{
    return server->patterns;
}

struct redis_shards *redis_session_shards(const struct redis_session *session)
{
    return session->shards;
}

const char *redis_session_node(const struct redis_session *session)
{
    return session->node;
}

void redis_session_count(struct redis_session *session, int apps, int impaired_apps)
{
    session->app_count += (size_t)apps;
    session->impaired_apps += impaired_apps;
    metric_set(METRIC_BROKER_UP, session->app_count && !session->impaired_apps);
}

static char *node_id(pid_t pid)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    struct buffer id = {0};
    hex_encode(&id, host, strlen(host));
    buffer_printf(&id, "-%ld", (long)pid);
    return buffer_text(&id);
}

struct redis_session *redis_session_new(const struct redis_options *options, pid_t node_pid,
                                        struct error *error)
{
    static const struct redis_client_listener no_listener = {0};
    struct redis_shards *shards = redis_shards_new(options, error);
    if (!shards)
        return NULL;
    struct redis_session *session = xmalloc(sizeof *session);
    *session = (struct redis_session){.shards = shards,
                                      .client = redis_client_new(shards, "", &no_listener, NULL),
                                      .node = node_id(node_pid)};
    list_init(&session->servers);
    return session;
}

void redis_session_free(struct redis_session *session)
{
    if (!session)
        return;
    redis_client_free(session->client);
    redis_shards_free(session->shards);
    free(session->node);
    free(session);
}
