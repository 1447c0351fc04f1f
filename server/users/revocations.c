#include "server/users/revocations.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "auth/withdrawal.h"
#include "base/clock.h"
#include "base/crypto.h"
#include "base/file.h"
#include "base/loop.h"
#include "base/rawjson.h"
#include "channels/broker/state_sync.h"
#include "channels/names/channel_name.h"
#include "server/client/credentials.h"
#include "server/settings/state.h"

#define REVOCATIONS_CHANNEL INTERNAL_STATE_PREFIX "revocations"

enum {
    MAX_FILE_BYTES = 1024 * 1024 * 1024
};

struct revocations {
    struct app *app;
    struct state_sync *sync;
    size_t stored_count; /* seen by the latest load */
    bool are_loaded;
};

/* A revocation on its way to the store. It names its app, which a reload may remove meanwhile. */
struct keeping {
    char *app_id, *user_id;
    uint64_t time_ms;
    order_done_fn *done;
    void *context;
    struct error problem; /* empty if it has been kept */
    struct broker_outcome outcome;

    uv_work_t work;
    char *path;
    struct buffer line;
};

static void add_record(struct buffer *out, struct slice user_id, uint64_t time_ms)
{
    buffer_add_char(out, '{');
    rawjson_add_string(out, "user_id", user_id);
    rawjson_add_number(out, "time_ms", time_ms);
    buffer_add_char(out, '}');
}

/* The user's id, borrowed as from rawjson_string(); SLICE_NONE if `record` is none. */
static struct slice read_record(struct slice record, uint64_t *time_ms, struct buffer *storage)
{
    struct slice user_id, time;
    rawjson_pick(record, (struct rawjson_field[]){{"user_id", &user_id}, {"time_ms", &time}, {0}});
    return slice_to_u64(time, time_ms) ? rawjson_string(user_id, storage) : SLICE_NONE;
}

static char *file_path(const char *app_id)
{
    return xasprintf("%s/%s.revocations", server_settings->state_dir, app_id);
}

bool revocations_read(struct access *app_access, struct error *error)
{
    if (server_settings->redis || !server_settings->state_dir)
        return true;
    char *path = file_path(access_options(app_access)->app_id);
    struct buffer text = {0}, storage = {0};
    bool is_read = access(path, F_OK) != 0 || file_read(path, MAX_FILE_BYTES, &text) ||
                   error_set(error, "cannot read %s: %m", path);
    for (struct slice rest = buffer_slice(&text); rest.len;) {
        uint64_t time_ms;
        struct slice line = slice_trim(slice_split(&rest, '\n')),
                     user_id = read_record(line, &time_ms, &storage);
        if (user_id.len)
            access_revoke(app_access, user_id, time_ms);
        else if (line.len)
            log_warn("passing over a damaged line in %s", path);
    }
    buffer_free(&storage);
    buffer_free(&text);
    free(path);
    return is_read;
}

static void on_stored(void *context, const char *error, bool heard);

/* Without `keeping`, it restores one that Redis has lost, and no order follows. A user's id can be
 * longer than a key, so its digest stands for it. */
static void store(struct app *app, struct slice user_id, uint64_t time_ms, struct keeping *keeping)
{
    unsigned char digest[SHA256_BYTES];
    crypto_hmac_sha256(SLICE(REVOCATIONS_CHANNEL), user_id, digest);
    struct buffer payload = {0};
    buffer_add_text(&payload, "{\"key\":\"");
    base64url_encode(&payload, digest, SHA256_BYTES / 2);
    buffer_add_text(&payload, "\",\"data\":");
    add_record(&payload, user_id, time_ms);
    if (!keeping)
        buffer_add_text(&payload, ",\"restored\":true");
    buffer_add_char(&payload, '}');
    struct broker_publication publication = {.channel = SLICE(REVOCATIONS_CHANNEL),
                                             .payload = buffer_slice(&payload),
                                             .outcome = keeping ? &keeping->outcome : NULL};
    app->broker->ops->publish(app->broker, &publication, 1, SLICE_NONE, keeping ? on_stored : NULL,
                              keeping);
    buffer_free(&payload);
}

/* The access forgets nothing: it is what puts back the revocations that Redis loses. */
static void on_reset(void *owner)
{
    struct revocations *revocations = owner;
    revocations->stored_count = 0;
}

static void close_holders(const struct app *app, struct slice user_id)
{
    size_t count;
    uint64_t *socket_ids = hub_find_user(app->hub, user_id, &count);
    for (size_t i = 0; i < count; i++)
        credentials_close_if_revoked(connections_find(socket_ids[i]));
    free(socket_ids);
}

/* The order that follows a new one closes its holders, so that it can count them. */
static void on_changed(void *owner, const struct broker_message *message)
{
    struct revocations *revocations = owner;
    struct app *app = revocations->app;
    struct buffer storage = {0};
    uint64_t time_ms;
    struct slice user_id =
        read_record(rawjson_member(message->payload, "data"), &time_ms, &storage);
    if (user_id.len) {
        revocations->stored_count++;
        access_revoke(app->access, user_id, time_ms);
        if (rawjson_member(message->payload, "restored").len)
            close_holders(app, user_id);
        if (time_ms < access_revoked_ms(app->access, user_id))
            store(app, user_id, access_revoked_ms(app->access, user_id), NULL);
    }
    buffer_free(&storage);
}

static void store_again(void *app, struct slice user_id, uint64_t time_ms)
{
    store(app, user_id, time_ms, NULL);
}

static void on_loaded(void *owner, const struct broker_page *page)
{
    (void)page;
    struct revocations *revocations = owner;
    struct app *app = revocations->app;
    size_t count = access_revocation_count(app->access);
    if (revocations->stored_count < count)
        access_each_revocation(app->access, store_again, app);
    for (struct connection *each = count ? connections_next(NULL) : NULL, *next; each;
         each = next) {
        next = connections_next(each);
        if (each->app == app)
            credentials_close_if_revoked(each);
    }
    revocations->are_loaded = true;
    access_set_loading(app->access, false);
}

struct revocations *revocations_follow(struct app *app)
{
    static const struct state_sync_listener listener = {
        .reset = on_reset, .changed = on_changed, .loaded = on_loaded};
    if (!server_settings->redis)
        return NULL;
    struct revocations *revocations = xmalloc(sizeof *revocations);
    *revocations = (struct revocations){.app = app};
    revocations->sync =
        state_sync_subscribe(app->broker, SLICE(REVOCATIONS_CHANNEL), &listener, revocations);
    access_set_loading(app->access, true);
    return revocations;
}

bool revocations_are_loaded(const struct revocations *revocations)
{
    return !revocations || revocations->are_loaded;
}

void revocations_free(struct revocations *revocations)
{
    if (revocations)
        state_sync_free(revocations->sync);
    free(revocations);
}

static void on_carried_out(void *context, const char *error, uint64_t count)
{
    struct keeping *keeping = context;
    keeping->done(keeping->context, *keeping->problem.text ? keeping->problem.text : error, count);
    free(keeping->app_id);
    free(keeping->user_id);
    free(keeping->path);
    buffer_free(&keeping->line);
    free(keeping);
}

/* Even one that could not be kept holds for the workers that run. */
static void give_order(struct keeping *keeping)
{
    struct app *app = app_by_id(slice_of(keeping->app_id));
    struct order order = {.kind = ORDER_REVOKE,
                          .user_id = slice_of(keeping->user_id),
                          .revoked_ms = keeping->time_ms};
    if (app)
        order_give(app, &order, on_carried_out, keeping);
    else
        on_carried_out(keeping, "the app is shutting down", 0);
}

static void on_stored(void *context, const char *error, bool heard)
{
    (void)heard;
    struct keeping *keeping = context;
    if (error || keeping->outcome.is_refused)
        error_set(&keeping->problem, "cannot keep the revocation: %s",
                  error ? error : "too many users have one");
    give_order(keeping);
}

/* On a thread of libuv's. */
static void append_line(uv_work_t *work)
{
    struct keeping *keeping = container_of(work, struct keeping, work);
    if (!state_make_dir(server_settings, &keeping->problem))
        return;
    int fd = open(keeping->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    errno = fd < 0 ? errno : ENOSPC; /* what a short write means */
    if (fd < 0 || write(fd, keeping->line.data, keeping->line.len) != (ssize_t)keeping->line.len ||
        fsync(fd) != 0)
        error_set(&keeping->problem, "cannot write %s: %m", keeping->path);
    if (fd >= 0)
        close(fd);
}

static void on_appended(uv_work_t *work, int status)
{
    (void)status;
    struct keeping *keeping = container_of(work, struct keeping, work);
    if (*keeping->problem.text)
        error_set(&keeping->problem,
                  "the revocation holds only until a restart, since state-dir cannot keep it: %s",
                  keeping->problem.text);
    give_order(keeping);
}

void revoke_user(struct app *app, struct slice user_id, order_done_fn *done, void *context)
{
    struct keeping *keeping = xmalloc(sizeof *keeping);
    *keeping = (struct keeping){.app_id = xstrdup(app->id),
                                .user_id = slice_dup(user_id),
                                .time_ms = clock_wall_us() / 1000,
                                .done = done,
                                .context = context};
    if (server_settings->redis) {
        store(app, user_id, keeping->time_ms, keeping);
        return;
    }
    /* The line break comes first, so that a line cut short by a crash spoils no other. */
    buffer_add_char(&keeping->line, '\n');
    add_record(&keeping->line, user_id, keeping->time_ms);
    keeping->path = server_settings->state_dir ? file_path(app->id) : NULL;
    uv_queue_work(loop_uv(), &keeping->work, append_line, on_appended);
}
