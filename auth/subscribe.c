/* What a connected client may do: subscribe, sign in and speak. */
#include "auth/check.h"
#include "base/clock.h"
#include "base/rawjson.h"

static struct verdict refusal(enum access_outcome outcome, const char *reason)
{
    return (struct verdict){.outcome = outcome, .reason = reason};
}

static const char was_withdrawn[] = "the app has removed this connection from the channel";

static struct verdict allow_as(const struct identity *identity, enum grant grant)
{
    return (struct verdict){.grant = grant,
                            .user_id = identity_user_id(identity),
                            .user_info = identity_user_info(identity)};
}

static bool needs_user(struct slice channel)
{
    return slice_starts(channel, SLICE("presence-"));
}

static struct verdict insist_on_user(struct verdict verdict, struct slice channel)
{
    if (verdict.outcome != ACCESS_ALLOWED || !needs_user(channel) || verdict.user_id.len)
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
                                      const struct access_subscribe *request,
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
    /* A signature has no date, so a new one cannot be told from the one that was withdrawn. */
    if (withdrawn_find(*client->identity, request->channel))
        return refusal(ACCESS_FORBIDDEN, was_withdrawn);
    if (*client->identity)
        (*client->identity)->is_vouched = true;
    if (!has_data || !needs_user(request->channel))
        return allow_as(*client->identity, GRANT_SIGNATURE);
    id = user_id_from_json(id, storage);
    if (!id.len)
        return refusal(ACCESS_MALFORMED, "channel_data needs a user_id: a string or a number");
    return (struct verdict){.grant = GRANT_SIGNATURE, .user_id = id, .user_info = info};
}

static bool is_public(const struct access *access, struct slice channel)
{
    return !slice_starts(channel, SLICE("private-")) &&
           !slice_starts(channel, SLICE("presence-")) &&
           string_list_matches(&access->options.public_channels, channel);
}

enum grant standing_grant(const struct access *access, const struct identity *identity,
                          const struct claims *claims, struct slice channel)
{
    if (is_public(access, channel))
        return GRANT_PUBLIC;
    bool is_open = claims && claims_open(claims, &access->options.jwt_channels, channel) &&
                   !withdrawn_covers(withdrawn_find(identity, channel), claims);
    return is_open ? GRANT_TOKEN : GRANT_NONE;
}

enum grant access_standing_grant(const struct access *access, const struct identity *identity,
                                 struct slice channel)
{
    return standing_grant(access, identity, identity ? &identity->claims : NULL, channel);
}

/* No glob, signature or hook opens a name that starts with `#`. */
static struct verdict judge_user_channel(const struct identity *identity, struct slice channel)
{
    struct slice user_id = identity_user_id(identity), owner = channel;
    if (!user_id.len || !slice_take(&owner, SLICE("#server-to-user-")) ||
        !slice_equal(owner, user_id))
        return refusal(ACCESS_FORBIDDEN,
                       "only the signed-in user may subscribe to their own channel");
    if (withdrawn_covers(withdrawn_find(identity, channel), &identity->claims))
        return refusal(ACCESS_FORBIDDEN, was_withdrawn);
    return allow_as(identity, GRANT_USER);
}

static void subscribe_by_hook(struct access_check *check, const struct hook_answer *answer)
{
    struct slice channel = buffer_slice(&check->data);
    struct buffer storage = {0};
    struct verdict verdict = allow_as(*check->identity, GRANT_HOOK);
    struct slice id = user_id_from_json(answer->user_id, &storage);
    enum termination termination = TERMINATION_NONE;
    if (id.len && !slice_equal(id, verdict.user_id)) {
        verdict = (struct verdict){.grant = GRANT_HOOK, .user_id = id};
        termination = check_catch_up(check, id);
    }
    if (answer->user_info.len)
        verdict.user_info = answer->user_info;
    if (*check->identity)
        (*check->identity)->is_vouched = true;
    const struct withdrawn *withdrawn = withdrawn_find(*check->identity, channel);
    verdict = withdrawn && withdrawn->serial > check->serial
                  ? refusal(ACCESS_FORBIDDEN, was_withdrawn)
                  : insist_on_user(verdict, channel);
    if (termination)
        check_terminate(check, termination);
    else
        check_conclude(check, &verdict);
    buffer_free(&storage);
}

struct access_check *access_subscribe(struct access *access, const struct access_client *client,
                                      const struct access_subscribe *request, verdict_fn *done,
                                      void *context)
{
    const struct identity *identity = *client->identity;
    struct slice channel = request->channel;
    enum grant grant = access_standing_grant(access, identity, channel);
    /* The timer that closes its connection is coarse. */
    if (grant == GRANT_TOKEN && clock_wall_us() / 1000 >= identity_expiry_ms(identity))
        grant = GRANT_NONE;
    struct buffer storage = {0};
    struct verdict verdict;
    if (slice_starts(channel, SLICE("#"))) {
        verdict = judge_user_channel(identity, channel);
    } else if (grant == GRANT_PUBLIC || (grant && !request->auth.len)) {
        verdict = allow_as(identity, grant);
    } else if (request->auth.len) {
        verdict = judge_signature(access, client, request, &storage);
    } else if (access->hooks[HOOK_SUBSCRIBE]) {
        struct access_check *check = check_new(access, client, done, context);
        buffer_add(&check->data, channel);
        return check_ask_hook(check, HOOK_SUBSCRIBE, &(struct access_event){.channel = channel},
                              subscribe_by_hook);
    } else if (withdrawn_find(identity, channel)) {
        verdict = refusal(ACCESS_FORBIDDEN, was_withdrawn);
    } else if (identity_expiry_ms(identity)) {
        verdict = refusal(ACCESS_FORBIDDEN,
                          "neither the token's channels nor jwt-channels include this one");
    } else {
        verdict = refusal(ACCESS_UNAUTHENTICATED,
                          "this channel is not public: it needs a signature (auth) or a token");
    }
    verdict = insist_on_user(verdict, channel);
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
    (*client->identity)->is_vouched = true;
    return identity_set_user(*client->identity, id, info);
}

static void relay_by_hook(struct access_check *check, const struct hook_answer *answer)
{
    struct slice data = answer->data.len ? answer->data : buffer_slice(&check->data);
    check_conclude(check, &(struct verdict){.data = data.len ? data : SLICE_NONE});
}

bool access_checks_client_events(const struct access *access)
{
    return access->hooks[HOOK_CLIENT_EVENT] != NULL;
}

struct access_check *access_client_event(struct access *access, const struct access_client *client,
                                         const struct access_event *event, verdict_fn *done,
                                         void *context)
{
    if (!access_checks_client_events(access)) {
        done(context, &(struct verdict){.data = event->data});
        return NULL;
    }
    struct access_check *check = check_new(access, client, done, context);
    buffer_add(&check->data, event->data);
    return check_ask_hook(check, HOOK_CLIENT_EVENT, event, relay_by_hook);
}
