/* Reads the SSE stream, and resumes it by its cursor as a browser would. */
#include <inttypes.h>
#include <unistd.h>

#include "auth/jwt_mint.h"
#include "base/alloc.h"
#include "base/rawjson.h"
#include "server/cli/remote.h"
#include "server/settings/state.h"

enum {
    TOKEN_LIFETIME_MS = 24 * 3600 * 1000,
    RECONNECT_PAUSE_US = 500 * 1000,
    MAX_REFUSAL_BYTES = 65536,
};

struct sub_options {
    struct remote_options remote;
    char *app, *user, *token;
    uint64_t last, count;
    bool data;
};

static const struct setting options_table[] = {
    {"data", NULL, "Prints only each event's data.", OPTION(SWITCH, sub_options, data)},
    {"last", "COUNT", "Starts with this many events of each channel's history.",
     OPTION(NUMBER, sub_options, last), .max = INT32_MAX},
    {"count", "COUNT", "Exits after this many events.", OPTION(NUMBER, sub_options, count),
     .min = 1, .max = INT64_MAX},
    {"user", "ID", "Subscribes as this user, as presence and user channels need.",
     OPTION(TEXT, sub_options, user), .problem = user_problem},
    {"token", "JWT", "Subscribes with this token, and never with the app's secret.",
     OPTION(TEXT, sub_options, token), SECRET},
    APP_OPTION(sub_options, app),
    REMOTE_OPTIONS(sub_options),
    {0},
};

struct watch {
    const struct sub_options *options;
    const struct string_list *channels;
    struct app_settings *app;
    struct remote remote;
    bool signs;            /* it mints itself a token from the app's secret */
    bool is_live;          /* this request has got a subscription */
    struct buffer unread;  /* the start of a line, or a refusal's body */
    struct buffer message; /* of the SSE event being read */
    struct buffer next_cursor, cursor;
    uint64_t events;
    bool finished;
    long refusal_status; /* of a subscription refused inside the stream */
    struct error refusal;
};

static void print_line(struct slice text)
{
    fwrite(text.data, 1, text.len, stdout);
    putchar('\n');
}

/* These are not events, but a reader's picture of the channel is wrong without them. */
static bool is_about_members_or_state(struct slice event)
{
    return slice_starts(event, SLICE("\"pusher_internal:")) ||
           slice_is(event, "\"crier:snapshot\"") || slice_is(event, "\"crier:synced\"") ||
           slice_is(event, "\"crier:deleted\"");
}

static void on_message(struct watch *watch, struct slice message)
{
    struct slice event, channel, data;
    if (!rawjson_pick(message, (struct rawjson_field[]){
                                   {"event", &event}, {"channel", &channel}, {"data", &data}, {0}}))
        return;
    struct buffer storage = {0};
    bool is_gap = slice_is(event, "\"crier:gap\"");
    if (slice_is(event, "\"pusher_internal:subscription_succeeded\"")) {
        watch->is_live = true;
        cli_say("subscribed to %.*s", SLICE_ARGS(channel));
    } else if (slice_is(event, "\"pusher:subscription_error\"")) {
        uint64_t status = 403;
        data = rawjson_text(data, &storage);
        slice_to_u64(rawjson_member(data, "status"), &status);
        watch->refusal_status = (long)status;
        remote_refusal(watch->refusal_status, data, &watch->refusal);
    } else if (slice_is(event, "\"crier:unsubscribed\"")) {
        watch->refusal_status = 403;
        error_set(&watch->refusal, "access to %.*s was withdrawn", SLICE_ARGS(channel));
    } else if (is_gap) {
        cli_say("events were missed on %.*s", SLICE_ARGS(channel));
        if (!watch->options->data)
            print_line(message);
    } else if (is_about_members_or_state(event)) {
        if (!watch->options->data)
            print_line(message);
    } else if (!slice_starts(event, SLICE("\"pusher:")) &&
               !slice_starts(event, SLICE("\"crier:"))) {
        print_line(watch->options->data ? rawjson_text(data, &storage) : message);
        watch->finished = ++watch->events == watch->options->count;
    }
    buffer_free(&storage);
}

static void set_text(struct buffer *buffer, struct slice text)
{
    buffer->len = 0;
    buffer_add(buffer, text);
}

/* An event counts, and moves the cursor, only once its closing blank line has come. */
static void on_line(struct watch *watch, struct slice line)
{
    if (!line.len) {
        on_message(watch, buffer_slice(&watch->message));
        watch->message.len = 0;
        set_text(&watch->cursor, buffer_slice(&watch->next_cursor));
    } else if (slice_take(&line, SLICE("data:"))) {
        set_text(&watch->message, slice_trim(line));
    } else if (slice_take(&line, SLICE("id:"))) {
        set_text(&watch->next_cursor, slice_trim(line));
    }
}

static size_t on_bytes(char *bytes, size_t size, size_t count, void *context)
{
    struct watch *watch = context;
    long status = 0;
    curl_easy_getinfo(watch->remote.curl, CURLINFO_RESPONSE_CODE, &status);
    struct slice rest = {bytes, size * count};
    if (status != 200) {
        if (watch->unread.len < MAX_REFUSAL_BYTES)
            buffer_add(&watch->unread, rest);
        return size * count;
    }
    while (rest.data && !watch->finished && !watch->refusal_status) {
        buffer_add(&watch->unread, slice_split(&rest, '\n'));
        if (rest.data) {
            on_line(watch, buffer_slice(&watch->unread));
            watch->unread.len = 0;
        }
    }
    if (fflush(stdout) != 0)
        watch->finished = true;
    return watch->finished || watch->refusal_status ? 0 : size * count;
}

static void add_parameter(struct buffer *target, CURL *curl, const char *name, const char *value)
{
    char *escaped = curl_easy_escape(curl, value, 0);
    if (!escaped)
        abort();
    buffer_printf(target, "%s%s=%s", target->data[target->len - 1] == '?' ? "" : "&", name,
                  escaped);
    curl_free(escaped);
}

static void add_target(struct buffer *target, struct watch *watch)
{
    const struct access_options *app = &watch->app->access;
    CURL *curl = watch->remote.curl;
    buffer_printf(target, "/app/%s/sse?", app->app_key);
    for (size_t i = 0; i < watch->channels->count; i++)
        add_parameter(target, curl, "channel", watch->channels->items[i]);
    if (watch->cursor.len)
        add_parameter(target, curl, "cursor", buffer_text(&watch->cursor));
    if (watch->options->last)
        buffer_printf(target, "&last=%" PRIu64, watch->options->last);
}

/* In a header, where a proxy's log does not keep it. */
static struct curl_slist *make_headers(const struct watch *watch)
{
    if (!watch->signs && !watch->options->token)
        return NULL;
    struct buffer line = {0};
    buffer_add_text(&line, "Authorization: Bearer ");
    struct jwt_grant grant = {slice_of(watch->options->user), SLICE_NONE, watch->channels,
                              TOKEN_LIFETIME_MS};
    if (watch->signs)
        jwt_mint(&watch->app->access, &grant, &line);
    else
        buffer_add_text(&line, watch->options->token);
    struct curl_slist *headers = curl_slist_append(NULL, buffer_text(&line));
    buffer_free(&line);
    return headers;
}

/* Follows one stream to its end, and returns its status; `error` says how it ended. */
static long follow(struct watch *watch, struct error *error)
{
    watch->is_live = false;
    watch->refusal_status = 0;
    watch->unread.len = watch->message.len = 0;
    set_text(&watch->next_cursor, buffer_slice(&watch->cursor));
    struct buffer target = {0};
    add_target(&target, watch);
    struct curl_slist *headers = make_headers(watch);
    long status = remote_send(&watch->remote, buffer_text(&target), headers, error);
    curl_slist_free_all(headers);
    buffer_free(&target);

    if (watch->refusal_status) {
        *error = watch->refusal;
        return watch->refusal_status;
    }
    if (status == 200)
        error_set(error, "the server closed the stream");
    else if (status)
        remote_refusal(status, buffer_slice(&watch->unread), error);
    return status;
}

static bool start_signing(struct watch *watch, const struct settings *settings, struct error *error)
{
    struct app_settings *app = watch->app;
    watch->signs = app->access.jwt_secret || state_load_secret(settings, app, false, error);
    return watch->signs;
}

static bool follow_until_finished(struct watch *watch, const struct settings *settings,
                                  struct error *error)
{
    curl_easy_setopt(watch->remote.curl, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(watch->remote.curl, CURLOPT_WRITEDATA, watch);
    if (watch->options->user && !start_signing(watch, settings, error))
        return false;
    for (bool is_first = true;; is_first = false) {
        long status = follow(watch, error);
        if (watch->finished)
            return !ferror(stdout) || error_set(error, "cannot write the output");
        /* Public channels need no secret, so it is looked for only after a refusal. */
        struct error no_secret;
        if ((status == 401 || status == 403) && !watch->signs && !watch->options->token) {
            if (!start_signing(watch, settings, &no_secret))
                return error_set(error, "%s (%s)", error->text, no_secret.text);
            continue;
        }
        if ((status > 200 && status < 500) || (is_first && !status && !watch->is_live))
            return false;
        if (is_first || watch->is_live)
            cli_say("%s; reconnecting", error->text);
        usleep(RECONNECT_PAUSE_US);
    }
}

static bool subscribe(const struct invocation *invocation, struct error *error)
{
    struct watch watch = {invocation->options, .channels = &invocation->arguments->operands};
    if (watch.options->user && watch.options->token)
        return error_set(error, "--user and --token exclude each other: a token names its user");
    watch.app = cli_choose_app(invocation->settings, watch.options->app, error);
    if (!watch.app)
        return false;
    bool done = remote_open(&watch.remote, invocation->settings, &watch.options->remote, error) &&
                follow_until_finished(&watch, invocation->settings, error);
    remote_close(&watch.remote);
    buffer_free(&watch.unread);
    buffer_free(&watch.message);
    buffer_free(&watch.next_cursor);
    buffer_free(&watch.cursor);
    return done;
}

const struct command sub_command = {
    .name = "sub",
    .operands = "CHANNEL...",
    .summary = "Print each event of these channels as a line of JSON.",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .options = options_table,
    .options_size = sizeof(struct sub_options),
    .run = subscribe,
};
