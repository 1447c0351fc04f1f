/* A new token on an open connection. Nothing changes until every subscription has been judged, so a
 * hook that fails leaves the client its old token and the time to try again. */
#include "auth/check.h"
#include "base/rawjson.h"
#include "channels/names/channel_name.h"

enum {
    HOOK_CALLS_AT_A_TIME = 8
};

struct hook_slot {
    struct access_check *refresh;
    struct access_check *check; /* NULL while it is free */
    size_t index;               /* of the channel that the hook is asked about */
};

struct review {
    struct string_list channels;
    enum grant *grants;
    size_t next, waiting;
    bool is_advancing, has_failed;
    struct hook_slot slots[HOOK_CALLS_AT_A_TIME];
};

void review_free(struct review *review)
{
    if (!review)
        return;
    for (size_t i = 0; i < ARRAY_LEN(review->slots); i++)
        access_cancel(review->slots[i].check);
    string_list_free(&review->channels);
    free(review->grants);
    free(review);
}

static struct access_check *take_token(struct access_check *check)
{
    if (!*check->identity)
        *check->identity = identity_new();
    struct identity *identity = *check->identity, *candidate = check->candidate;
    /* What a connect hook or a sign-in put in place of the old token's stays. */
    bool has_token_info =
        slice_equal(identity->user_info, rawjson_member(identity->claims.text, "info"));
    SWAP(identity->claims, candidate->claims);
    identity->is_vouched = true;
    check_redate_withdrawn(check);
    if (!identity->user_id.len)
        identity_store(&identity->user_id, candidate->user_id);
    if (has_token_info && slice_equal(identity->user_id, candidate->user_id))
        identity_store(&identity->user_info, candidate->user_info);
    return check_admit(check, &(struct verdict){.channels = &check->review->channels,
                                                .grants = check->review->grants});
}

static struct access_check *advance(struct access_check *check);

static void on_hook_verdict(void *context, const struct verdict *verdict)
{
    struct hook_slot *slot = context;
    struct review *review = slot->refresh->review;
    slot->check = NULL;
    review->waiting--;
    review->has_failed |= verdict->outcome == ACCESS_UNAVAILABLE;
    review->grants[slot->index] = verdict->grant;
    if (!review->is_advancing)
        advance(slot->refresh);
}

static void allow_by_hook(struct access_check *check, const struct hook_answer *answer)
{
    (void)answer;
    check_conclude(check, &(struct verdict){.grant = GRANT_HOOK});
}

static void judge_next(struct access_check *check)
{
    struct review *review = check->review;
    size_t index = review->next++;
    struct slice channel = slice_of(review->channels.items[index]);
    const struct claims *claims = &check->candidate->claims;
    review->grants[index] = standing_grant(check->access, *check->identity, claims, channel);
    if (review->grants[index] || !check->access->hooks[HOOK_SUBSCRIBE])
        return;

    struct hook_slot *slot = review->slots;
    while (slot->check)
        slot++;
    *slot = (struct hook_slot){.refresh = check, .index = index};
    review->waiting++;
    struct access_client client = {.socket_id = buffer_slice(&check->socket_id),
                                   .identity = check->identity,
                                   .address = check->address};
    struct access_check *asking = check_new(check->access, &client, on_hook_verdict, slot);
    asking->claims = claims;
    slot->check = check_ask_hook(asking, HOOK_SUBSCRIBE, &(struct access_event){.channel = channel},
                                 allow_by_hook);
}

static struct access_check *advance(struct access_check *check)
{
    struct review *review = check->review;
    review->is_advancing = true;
    while (!review->has_failed && review->next < review->channels.count &&
           review->waiting < HOOK_CALLS_AT_A_TIME)
        judge_next(check);
    review->is_advancing = false;
    if (review->has_failed)
        return check_refuse_unanswered(check);
    return review->waiting ? check : take_token(check);
}

static const char *change_problem(const struct access_check *check)
{
    const struct identity *identity = *check->identity;
    struct slice user_id = check->candidate->user_id;
    if (user_id.len && user_id_problem(user_id))
        return user_id_problem(user_id);
    if (!identity_expiry_ms(identity)) {
        if (check->access->hooks[HOOK_CONNECT])
            return "the connect hook has to see a connection's first token: give it when "
                   "connecting";
        struct slice current = identity_user_id(identity);
        return current.len && !slice_equal(current, user_id)
                   ? "the token's user (sub) is not the connection's"
                   : NULL;
    }
    struct buffer storage = {0};
    bool is_same = slice_equal(
        user_id, user_id_from_json(rawjson_member(identity->claims.text, "sub"), &storage));
    buffer_free(&storage);
    return is_same ? NULL : "the token's user (sub) is not that of the old one";
}

static struct access_check *on_verified(struct access_check *check)
{
    const char *problem = change_problem(check);
    return problem ? check_refuse(check, ACCESS_FORBIDDEN, problem) : advance(check);
}

struct access_check *access_refresh(struct access *access, const struct access_client *client,
                                    struct slice token, const struct string_list *channels,
                                    verdict_fn *done, void *context)
{
    struct access_check *check = check_new(access, client, done, context);
    check->candidate = identity_new();
    check->review = xcalloc(1, sizeof *check->review);
    check->review->grants = xcalloc(channels->count + 1, sizeof(enum grant));
    for (size_t i = 0; i < channels->count; i++)
        string_list_add(&check->review->channels, slice_of(channels->items[i]));
    return check_token(check, token, false, on_verified);
}
