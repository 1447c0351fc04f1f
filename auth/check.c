#include "auth/check.h"

#include "base/rawjson.h"
#include "base/utf8.h"

enum {
    MAX_REASON_BYTES = 500
};

const char *const hook_names[HOOK_KIND_COUNT] = {"connect", "subscribe", "client-event"};

struct access_check *check_new(struct access *access, const struct access_client *client,
                               verdict_fn *done, void *context)
{
    struct access_check *check = xmalloc(sizeof *check);
    *check = (struct access_check){.access = access,
                                   .serial = access->withdrawals.serial,
                                   .identity = client->identity,
                                   .done = done,
                                   .context = context};
    list_append(&access->withdrawals.checks, &check->link);
    buffer_add(&check->socket_id, client->socket_id);
    check->address = client->address;
    return check;
}

void access_cancel(struct access_check *check)
{
    if (!check)
        return;
    if (check->call)
        hook_call_cancel(check->call);
    jwks_cancel(&check->key_waiter);
    list_remove(&check->awaiting_load);
    review_free(check->review);
    list_remove(&check->link);
    withdrawals_prune(&check->access->withdrawals);
    identity_free(check->candidate);
    jwt_free(&check->token);
    buffer_free(&check->socket_id);
    buffer_free(&check->data);
    free(check);
}

struct access_check *check_conclude(struct access_check *check, const struct verdict *verdict)
{
    check->done(check->context, verdict);
    access_cancel(check);
    return NULL;
}

struct access_check *check_refuse(struct access_check *check, enum access_outcome outcome,
                                  const char *reason)
{
    return check_conclude(check, &(struct verdict){.outcome = outcome, .reason = reason});
}

struct access_check *check_terminate(struct access_check *check, enum termination termination)
{
    return check_conclude(check,
                          &(struct verdict){.outcome = ACCESS_FORBIDDEN,
                                            .reason = "the app ended this user's connections",
                                            .termination = termination});
}

/* The cause is the operator's business, and is in the log. */
struct access_check *check_refuse_unanswered(struct access_check *check)
{
    return check_refuse(check, ACCESS_UNAVAILABLE, "the application's hook failed; try again");
}

static void on_answer(void *context, const struct hook_answer *answer)
{
    struct access_check *check = context;
    check->call = NULL;
    if (!answer) {
        check_refuse_unanswered(check);
    } else if (answer->allow) {
        check->allowed(check, answer);
    } else {
        struct buffer storage = {0};
        struct slice given = rawjson_string(answer->reason, &storage);
        char *reason = slice_dup(given.len ? utf8_truncate(given, MAX_REASON_BYTES)
                                           : SLICE("refused by the application's hook"));
        check_refuse(check, ACCESS_FORBIDDEN, reason);
        free(reason);
        buffer_free(&storage);
    }
}

static void add_text_member(struct buffer *request, const char *name, struct slice text)
{
    buffer_printf(request, ",\"%s\":", name);
    if (text.data)
        rawjson_quote(request, text);
    else
        buffer_add_text(request, "null");
}

/* Valid JSON has line breaks only between its tokens, so the request can stay one line. */
static void add_on_one_line(struct buffer *request, struct slice json)
{
    size_t start = request->len;
    buffer_add(request, json);
    for (size_t i = start; i < request->len; i++)
        if (request->data[i] == '\n' || request->data[i] == '\r')
            request->data[i] = ' ';
}

static void write_request(struct buffer *request, const struct access_check *check,
                          enum hook_kind kind, const struct access_event *about)
{
    const struct identity *identity = check->candidate ? check->candidate : *check->identity;
    buffer_printf(request, "{\"hook\":\"%s\"", hook_names[kind]);
    add_text_member(request, "app", slice_of(check->access->options.app_id));
    add_text_member(request, "socket_id", buffer_slice(&check->socket_id));
    add_text_member(request, "user_id",
                    about->user_id.len ? about->user_id : identity_user_id(identity));
    buffer_add_char(request, ',');
    buffer_add(request, identity && identity->handshake.len ? identity->handshake
                                                            : SLICE("\"ip\":null,\"headers\":{}"));
    const struct claims *claims = check->claims || !identity ? check->claims : &identity->claims;
    if (claims && claims->text.len) {
        buffer_add_text(request, ",\"claims\":");
        add_on_one_line(request, claims->text);
    }
    if (about->channel.data)
        add_text_member(request, "channel", about->channel);
    if (about->event.data) {
        add_text_member(request, "event", about->event);
        buffer_add_text(request, ",\"data\":");
        add_on_one_line(request, about->data.len ? about->data : SLICE("null"));
    }
    buffer_add_char(request, '}');
}

struct access_check *check_ask_hook(struct access_check *check, enum hook_kind kind,
                                    const struct access_event *about, hook_allowed_fn *allowed)
{
    struct access *access = check->access;
    struct buffer request = {0};
    write_request(&request, check, kind, about);
    check->allowed = allowed;
    struct hook_request call = {access->hooks[kind], &access->keyring, check->address,
                                buffer_slice(&request)};
    check->call = hook_call_start(access->hook_app, &call, on_answer, check);
    buffer_free(&request);
    return check->call ? check : check_refuse_unanswered(check);
}
