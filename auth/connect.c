/* Who may connect: the origin, then the token, then the hook. */
#include "auth/api_signature.h"
#include "auth/check.h"
#include "auth/origin.h"
#include "base/rawjson.h"

static const struct {
    const char *name;
    bool is_credential; /* a browser may attach it whichever site asks */
} hook_headers[] = {{"host", false},         {"origin", false},          {"user-agent", false},
                    {"x-request-id", false}, {"accept-language", false}, {"cookie", true},
                    {"authorization", true}};

static struct slice header(const struct access_handshake *handshake, const char *name)
{
    return handshake->header ? handshake->header(handshake->request, name) : SLICE_NONE;
}

static bool credentials_are_meant(const struct access *access,
                                  const struct access_handshake *handshake)
{
    struct slice origin = header(handshake, "origin");
    if (origin.data)
        return access_trusts_origin(access, origin, header(handshake, "host"));
    /* Browsers name no origin for another site's <script> or <img>, but they do say this. */
    struct slice site = header(handshake, "sec-fetch-site");
    return !slice_is(site, "cross-site") && !slice_is(site, "same-site");
}

static void record_handshake(struct identity *identity, const struct access *access,
                             const struct access_handshake *handshake)
{
    bool with_credentials = credentials_are_meant(access, handshake);
    struct buffer members = {0};
    buffer_add_text(&members, "\"ip\":");
    rawjson_quote(&members, handshake->address(handshake->request));
    buffer_add_text(&members, ",\"headers\":{");
    const char *separator = "";
    for (size_t i = 0; i < ARRAY_LEN(hook_headers); i++) {
        struct slice value = header(handshake, hook_headers[i].name);
        if (value.data && (with_credentials || !hook_headers[i].is_credential)) {
            buffer_printf(&members, "%s\"%s\":", separator, hook_headers[i].name);
            rawjson_quote(&members, value);
            separator = ",";
        }
    }
    buffer_add_char(&members, '}');
    identity_store(&identity->handshake, buffer_slice(&members));
    buffer_free(&members);
}

static bool has_later_hook(const struct access *access)
{
    return access->hooks[HOOK_SUBSCRIBE] || access->hooks[HOOK_CLIENT_EVENT];
}

static struct access_check *admit(struct access_check *check)
{
    struct identity *identity = check->candidate;
    check->candidate = NULL;
    if (!has_later_hook(check->access))
        identity_store(&identity->handshake, SLICE_NONE);
    identity_free(*check->identity);
    *check->identity = identity;
    return check_admit(
        check, &(struct verdict){.user_id = identity->user_id, .user_info = identity->user_info});
}

static void admit_by_hook(struct access_check *check, const struct hook_answer *answer)
{
    struct identity *identity = check->candidate;
    identity->is_vouched = true;
    if (!identity_set_user(identity, answer->user_id, answer->user_info) && identity->user_id.len &&
        answer->user_info.len)
        identity_store(&identity->user_info, answer->user_info);
    admit(check);
}

static struct access_check *after_token(struct access_check *check)
{
    if (!check->access->hooks[HOOK_CONNECT])
        return admit(check);
    return check_ask_hook(check, HOOK_CONNECT, &(struct access_event){0}, admit_by_hook);
}

/* An app with hooks and no JWT setting may have Bearer credentials of its own. */
static bool hooks_judge_bearers(const struct access *access)
{
    const struct access_options *options = &access->options;
    return (access->hooks[HOOK_CONNECT] || access->hooks[HOOK_SUBSCRIBE]) && !options->jwt_secret &&
           !options->jwt_key_file && !options->jwks_url;
}

static bool is_from_allowed_origin(const struct access *access,
                                   const struct access_handshake *handshake)
{
    const struct string_list *allowed = &access->options.allowed_origins;
    struct slice origin = allowed->count ? header(handshake, "origin") : SLICE_NONE;
    return !origin.data || origin_is_allowed(allowed, origin);
}

struct access_check *access_connect(struct access *access, const struct access_client *client,
                                    const struct access_handshake *handshake, verdict_fn *done,
                                    void *context)
{
    if (!is_from_allowed_origin(access, handshake)) {
        done(context, &(struct verdict){.outcome = ACCESS_FORBIDDEN,
                                        .reason = "the page's origin is not in allowed-origins"});
        return NULL;
    }
    bool in_url = handshake->token.len != 0;
    struct slice token =
        in_url ? handshake->token : bearer_credential(header(handshake, "authorization"));
    bool has_hook = access->hooks[HOOK_CONNECT] || has_later_hook(access);
    if (!token.len && !has_hook) {
        done(context, &(struct verdict){.outcome = ACCESS_ALLOWED});
        return NULL;
    }

    struct access_check *check = check_new(access, client, done, context);
    check->candidate = identity_new();
    if (has_hook)
        record_handshake(check->candidate, access, handshake);
    return token.len
               ? check_token(check, token, !in_url && hooks_judge_bearers(access), after_token)
               : after_token(check);
}
