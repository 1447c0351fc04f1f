/* What a connected client may do: subscribe, sign in and speak. */
#include "auth/check.h"
#include "base/clock.h"
#include "base/rawjson.h"

static struct verdict refusal(enum access_outcome outcome, const char *reason)
{
    return (struct verdict){.outcome = outcome, .reason = reason};
}

static struct verdict allow_as(const struct identity *identity)
{
    return (struct verdict){.user_id = identity_user_id(identity),
                            .user_info = identity_user_info(identity)};
}

static struct verdict insist_on_user(struct verdict verdict, bool needs_user)
{
    if (verdict.outcome != ACCESS_ALLOWED || !needs_user || verdict.user_id.len)
        return verdict;
    return refusal(ACCESS_FORBIDDEN, "a presence channel needs a user: from channel_data, a "
                                     "sign-in, the token's sub or the hook's user_id");
}

/* Returns what is wrong with `auth`, which is "KEY:SIGNATURE", or NULL. */
static const char *signature_problem(const struct access *access, struct slice auth,
                                     const struct slice *parts, size_t count)
{
    if (!slice_take(&auth, slice_of(access->options.app_key)) || !slice_take(&auth, SLICE(":")))
        return "auth does not start with the app's key and a colon";
    if (!keyring_verify(&access->keyring, parts, count, auth))
        return "the signature does not match: check the secret, the socket id and what was signed";
    return NULL;
}

static struct verdict judge_signature(const struct access *access,
                                      const struct access_client *client,
                                      const struct access_subscribe *request, bool needs_user,
                                      struct buffer *storage)
{
    /* Names may hold colons, so one signed text can be split in several ways. Only one split leaves
     * a name and a JSON object; but a sign-in's text would pass for the channel ":user:". */
    struct slice id = SLICE_NONE;
    struct slice info = SLICE_NONE;
    const struct rawjson_field fields[] = {{"user_id", &id}, {"user_info", &info}, {0}};
    bool has_data = request->channel_data.len != 0;
    if (has_data && !rawjson_pick(request->channel_data, fields))
        return refusal(ACCESS_MALFORMED, "channel_data is not a JSON object");
    if (slice_is(request->channel, ":user:"))
        return refusal(ACCESS_FORBIDDEN, "this channel's name cannot be signed");

    const struct slice parts[] = {client->socket_id, SLICE(":"), request->channel, SLICE(":"),
                                  request->channel_data};
    const char *problem = signature_problem(access, request->auth, parts, has_data ? 5 : 3);
    if (problem)
        return refusal(ACCESS_UNAUTHENTICATED, problem);
    if (!has_data || !needs_user)
        return allow_as(*client->identity);
    id = user_id_from_json(id, storage);
    if (!id.len)
        return refusal(ACCESS_MALFORMED, "channel_data needs a user_id: a string or a number");
    return (struct verdict){.user_id = id, .user_info = info};
}

static bool is_public(const struct access *access, struct slice channel)
{
    return !slice_starts(channel, SLICE("private-")) &&
           !slice_starts(channel, SLICE("presence-")) &&
           string_list_matches(&access->options.public_channels, channel);
}

static bool token_grants(const struct identity *identity, struct slice channel)
{
    return identity && string_list_matches(&identity->channels, channel) &&
           clock_wall_us() / 1000 < identity->expiry_ms;
}

/* No glob, signature or hook opens a name that starts with `#`. */
static struct verdict judge_user_channel(const struct identity *identity, struct slice channel)
{
    struct slice user_id = identity_user_id(identity);
    if (user_id.len && slice_take(&channel, SLICE("#server-to-user-")) &&
        slice_equal(channel, user_id))
        return allow_as(identity);
    return refusal(ACCESS_FORBIDDEN, "only the signed-in user may subscribe to their own channel");
}

static void subscribe_by_hook(struct access_check *check, const struct hook_answer *answer)
{
    struct buffer storage = {0};
    struct verdict verdict = allow_as(*check->identity);
    struct slice id = user_id_from_json(answer->user_id, &storage);
    if (id.len && !slice_equal(id, verdict.user_id))
        verdict = (struct verdict){.user_id = id};
    if (answer->user_info.len)
        verdict.user_info = answer->user_info;
    verdict = insist_on_user(verdict, check->needs_user);
    check_conclude(check, &verdict);
    buffer_free(&storage);
}

struct access_check *access_subscribe(struct access *access, const struct access_client *client,
                                      const struct access_subscribe *request, verdict_fn *done,
                                      void *context)
{
    const struct identity *identity = *client->identity;
    struct slice channel = request->channel;
    bool needs_user = slice_starts(channel, SLICE("presence-"));
    struct buffer storage = {0};
    struct verdict verdict;
    if (slice_starts(channel, SLICE("#"))) {
        verdict = judge_user_channel(identity, channel);
    } else if (is_public(access, channel) ||
               (!request->auth.len && token_grants(identity, channel))) {
        verdict = allow_as(identity);
    } else if (request->auth.len) {
        verdict = judge_signature(access, client, request, needs_user, &storage);
    } else if (access->hooks[HOOK_SUBSCRIBE]) {
        struct access_check *check = check_new(access, client, done, context);
        check->needs_user = needs_user;
        return check_ask_hook(check, HOOK_SUBSCRIBE, &(struct access_event){.channel = channel},
                              subscribe_by_hook);
    } else if (identity_expiry_ms(identity)) {
        verdict = refusal(ACCESS_FORBIDDEN, "the token's channels do not include this one");
    } else {
        verdict = refusal(ACCESS_UNAUTHENTICATED,
                          "this channel is not public: it needs a signature (auth) or a token");
    }
    verdict = insist_on_user(verdict, needs_user);
    done(context, &verdict);
    buffer_free(&storage);
    return NULL;
}

bool access_sign_in(struct access *access, const struct access_client *client, struct slice auth,
                    struct slice user_data, struct error *error)
{
    const struct slice parts[] = {client->socket_id, SLICE("::user::"), user_data};
    const char *problem = signature_problem(access, auth, parts, ARRAY_LEN(parts));
    if (problem)
        return error_set(error, "%s", problem);

    struct slice id;
    struct slice info;
    rawjson_pick(user_data, (struct rawjson_field[]){{"id", &id}, {"user_info", &info}, {0}});
    struct buffer storage = {0};
    /* pusher-js would drop a sign-in with a numeric id without a word. */
    struct slice user_id = rawjson_string(id, &storage);
    struct slice current = identity_user_id(*client->identity);
    if (!user_id.len)
        problem = "user_data must be a JSON object whose id is a string that is not empty";
    else if (current.len && !slice_equal(current, user_id))
        problem = "this connection is already signed in as another user";
    buffer_free(&storage);
    if (problem)
        return error_set(error, "%s", problem);

    if (!*client->identity)
        *client->identity = identity_new();
    return identity_set_user(*client->identity, id, info);
}

static void relay_by_hook(struct access_check *check, const struct hook_answer *answer)
{
    struct slice data = answer->data.len ? answer->data : buffer_slice(&check->data);
    check_conclude(check, &(struct verdict){.data = data.len ? data : SLICE_NONE});
}

struct access_check *access_client_event(struct access *access, const struct access_client *client,
                                         const struct access_event *event, verdict_fn *done,
                                         void *context)
{
    if (!access->hooks[HOOK_CLIENT_EVENT]) {
        done(context, &(struct verdict){.data = event->data});
        return NULL;
    }
    struct access_check *check = check_new(access, client, done, context);
    buffer_add(&check->data, event->data);
    return check_ask_hook(check, HOOK_CLIENT_EVENT, event, relay_by_hook);
}
