/* auth/access.h: the one decision, for every transport, of who may connect, subscribe and speak.
 * Arguments are borrowed for the call, and a verdict for its callback. */
#ifndef CRIER_AUTH_ACCESS_H
#define CRIER_AUTH_ACCESS_H

#include "auth/hooks/runner.h"
#include "base/error.h"
#include "base/string_list.h"

enum hook_kind {
    HOOK_CONNECT,
    HOOK_SUBSCRIBE,
    HOOK_CLIENT_EVENT,
    HOOK_KIND_COUNT
};

/* An app's settings. Whoever fills it in owns its strings; one that is not set is NULL. */
struct access_options {
    char *app_id;
    char *app_key;
    struct string_list secrets; /* the first signs */
    struct string_list public_channels;
    struct string_list allowed_origins; /* empty: any */
    char *jwt_secret;
    char *jwt_key_file;
    char *jwks_url;
    struct string_list jwt_audiences;
    char *jwt_issuer;
    struct string_list jwt_channels; /* templates */
    char *hooks[HOOK_KIND_COUNT];    /* a URL, exec:PATH or plugin:PATH */
};

struct access;

/* Copies `options` and loads the keys and plugins that they name. NULL on failure.
 * The loop must be open. */
struct access *access_new(const struct access_options *options, struct hook_runner *runner,
                          struct error *error);

/* Starts to fetch the key set, if there is one, and warns of a short secret. */
void access_start(struct access *access);

/* Takes the options, keys and hooks of `fresh`, which has not been started, and frees it. Checks
 * that wait carry on. */
void access_replace(struct access *access, struct access *fresh);

/* Whether the secrets are long enough to resist guessing. Shorter ones work all the same. */
bool access_check_secrets(const struct access_options *options, struct error *error);

/* Whether the key set, if any, can be fetched and used. It runs the loop meanwhile. */
bool access_check_key_set(struct access *access, struct error *error);

/* Every check must have finished or been cancelled. */
void access_free(struct access *access);

/* Borrowed until the next reload. */
const char *access_app_key(const struct access *access);
const struct string_list *access_secrets(const struct access *access);
/* Borrowed for the access's life; it follows reloads. */
const struct keyring *access_keyring(const struct access *access);
/* The options in force, borrowed until the next reload. */
const struct access_options *access_options(const struct access *access);

/* What is known of a connection. An anonymous one that no hook will ask about has none (NULL),
 * which every function here accepts. The connection owns it. */
struct identity;
/* The signed-in user, or SLICE_NONE. Borrowed. */
struct slice identity_user_id(const struct identity *identity);
/* JSON text, or SLICE_NONE. Borrowed. */
struct slice identity_user_info(const struct identity *identity);
/* When the connection's token expires, in milliseconds since the Unix epoch; 0 for never. */
uint64_t identity_expiry_ms(const struct identity *identity);
bool identity_is_vouched(const struct identity *identity);
void identity_free(struct identity *identity);

enum identity_event {
    IDENTITY_EXPIRING, /* it is time to refresh the token */
    IDENTITY_EXPIRED,
    IDENTITY_UNVOUCHED, /* no token, signature or hook has been seen to vouch for it */
};

/* It may free the identity. */
typedef void identity_event_fn(void *context, enum identity_event event);

/* Reports on the token that it now has, if any, in place of any earlier watch. */
void identity_watch_token(struct identity *identity, identity_event_fn *report, void *context);
void identity_await_vouching(struct identity **identity, uint64_t timeout_ms,
                             identity_event_fn *report, void *context);
void identity_unwatch(struct identity *identity);

/* Each refusal is numbered as its HTTP status. */
enum access_outcome {
    ACCESS_ALLOWED = 0,
    ACCESS_MALFORMED = 400,
    ACCESS_UNAUTHENTICATED = 401,
    ACCESS_FORBIDDEN = 403,
    ACCESS_UNAVAILABLE = 503, /* a hook or the key set failed; trying again may work */
};

/* What let a subscription in, and so what can end it. */
enum grant {
    GRANT_NONE, /* nothing, or the server itself */
    GRANT_PUBLIC,
    GRANT_TOKEN,
    GRANT_SIGNATURE,
    GRANT_HOOK,
    GRANT_USER, /* it is the user's own channel */
    GRANT_BACKEND,
};

/* How the backend ends a user's connections. */
enum termination {
    TERMINATION_NONE,
    TERMINATION_RECONNECT,
    TERMINATION_FINAL,
};

struct verdict {
    enum access_outcome outcome;
    const char *reason;     /* of a refusal; fit to show to the client */
    struct slice user_id;   /* on a subscribe: who the client is there, if known */
    struct slice user_info; /* JSON text, or SLICE_NONE */
    struct slice data;      /* on a client event: the JSON value to relay */
    enum grant grant;       /* of a subscribe */
    /* With a refusal: the backend ended the user's connections while the check waited. */
    enum termination termination;
    /* Of a refresh: its `channels`, and what now lets each in. */
    const struct string_list *channels;
    const enum grant *grants;
};

typedef void verdict_fn(void *context, const struct verdict *verdict);

/* Who is asking. `*identity` may be replaced, and must stay in place until the verdict. */
struct access_client {
    struct slice socket_id;
    struct identity **identity;
    uint64_t address; /* its address_key(), for its share of the hooks */
};

struct access_handshake {
    struct slice token; /* from the URL; else a Bearer header's is used */
    /* A request header by its lower-case name, or SLICE_NONE; and the client's address. Both are
     * borrowed until access_connect() returns, and are called only before then. */
    struct slice (*header)(void *request, const char *name);
    struct slice (*address)(void *request);
    void *request;
};

struct access_subscribe {
    struct slice channel;      /* a valid name */
    struct slice auth;         /* a Pusher signature, or empty */
    struct slice channel_data; /* the text that it signs, or SLICE_NONE */
};

struct access_event {
    struct slice channel;
    struct slice event;
    struct slice data;    /* a JSON value */
    struct slice user_id; /* the sender's on a presence channel, or SLICE_NONE */
};

/* Each of these four calls `done` before returning NULL, or else returns a pending check, which
 * is valid until `done` is called or it is cancelled. */
struct access_check;
struct access_check *access_connect(struct access *access, const struct access_client *client,
                                    const struct access_handshake *handshake, verdict_fn *done,
                                    void *context);
struct access_check *access_subscribe(struct access *access, const struct access_client *client,
                                      const struct access_subscribe *request, verdict_fn *done,
                                      void *context);
struct access_check *access_client_event(struct access *access, const struct access_client *client,
                                         const struct access_event *event, verdict_fn *done,
                                         void *context);

/* Replaces the token, unless it refuses, and judges `channels` again: the subscriptions that the
 * old one or a hook allowed. */
struct access_check *access_refresh(struct access *access, const struct access_client *client,
                                    struct slice token, const struct string_list *channels,
                                    verdict_fn *done, void *context);

/* False if access_client_event() would allow every event as it is. */
bool access_checks_client_events(const struct access *access);

/* `done` will not be called. */
void access_cancel(struct access_check *check);

/* What lets the connection in without a signature or a hook, or GRANT_NONE. */
enum grant access_standing_grant(const struct access *access, const struct identity *identity,
                                 struct slice channel);

/* Checks a pusher:signin and records its user in the identity. It refuses a change of user. */
bool access_sign_in(struct access *access, const struct access_client *client, struct slice auth,
                    struct slice user_data, struct error *error);

/* Whether a page at `origin` may send its cookies to the server that it reaches as `host`. */
bool access_trusts_origin(const struct access *access, struct slice origin, struct slice host);

#endif
