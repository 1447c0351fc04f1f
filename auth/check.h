/* auth/check.h: an app's access state and a decision that has to wait, for auth/ alone. */
#ifndef CRIER_AUTH_CHECK_H
#define CRIER_AUTH_CHECK_H

#include "auth/identity.h"
#include "auth/jwks.h"
#include "auth/jwt.h"
#include "base/table.h"

/* withdrawal.c owns what is in the tables, and the notes. */
struct withdrawals {
    uint64_t serial;    /* rises with each withdrawal, to tell those that a check has missed */
    struct list checks; /* all that are under way, oldest first */
    struct list notes;
    struct table noted_users;
    struct table revocations;
    bool is_loading;
    struct list awaiting_load;
};

struct access {
    struct access_options options; /* a copy */
    struct keyring keyring;
    struct jwt_keys jwt_keys;
    struct jwks *jwks;
    struct hook_app *hook_app; /* NULL if it has no hook */
    struct hook_target *hooks[HOOK_KIND_COUNT];
    struct hook_target **former_hooks; /* calls may still be using them */
    size_t former_hook_count;
    struct withdrawals withdrawals;
};

/* As settings and requests spell them. */
extern const char *const hook_names[HOOK_KIND_COUNT];

/* Turns a hook's "allow" into a verdict, by check_conclude() or check_refuse(). */
typedef void hook_allowed_fn(struct access_check *check, const struct hook_answer *answer);

/* Goes on with a check whose token is good. It returns as check_conclude() does. */
typedef struct access_check *token_verified_fn(struct access_check *check);

/* It owns everything but `access`, `identity` and `context`. */
struct access_check {
    struct list link;
    uint64_t serial; /* of the last withdrawal before it */
    struct access *access;
    struct identity **identity;
    struct buffer socket_id;
    uint64_t address;
    verdict_fn *done;
    void *context;

    struct hook_call *call;
    hook_allowed_fn *allowed;

    /* Of a connect or a refresh: who the client will be if it is let in. */
    struct identity *candidate;
    struct jwt token;
    struct jwks_waiter key_waiter;
    struct list awaiting_load;
    token_verified_fn *verified;
    /* Of a refresh. */
    struct review *review;
    /* Of a subscribe that a refresh puts to the hook again: the new claims, borrowed. */
    const struct claims *claims;
    /* A subscribe's channel, or a client event's data. */
    struct buffer data;
};

struct access_check *check_new(struct access *access, const struct access_client *client,
                               verdict_fn *done, void *context);

/* Each of these returns what an access_ call should: the check while it is pending, or NULL once it
 * has given its verdict and been freed. */
struct access_check *check_conclude(struct access_check *check, const struct verdict *verdict);
struct access_check *check_refuse(struct access_check *check, enum access_outcome outcome,
                                  const char *reason);
/* For a hook that failed. */
struct access_check *check_refuse_unanswered(struct access_check *check);
/* `about` holds the channel, event and data that apply. A denial or a failure refuses. */
struct access_check *check_ask_hook(struct access_check *check, enum hook_kind kind,
                                    const struct access_event *about, hook_allowed_fn *allowed);

/* The same, in token.c: verifies a token into `candidate`. One that is not the app's is let through
 * unread if it `may_be_foreign`. */
struct access_check *check_token(struct access_check *check, struct slice text, bool may_be_foreign,
                                 token_verified_fn *verified);
struct access_check *check_token_unless_revoked(struct access_check *check);
/* Gives the verdict on a client that has become `*check->identity`: `verdict`, unless the backend
 * has shut its user out meanwhile. */
struct access_check *check_admit(struct access_check *check, const struct verdict *verdict);
struct access_check *check_terminate(struct access_check *check, enum termination termination);

/* In subscribe.c: what lets in a connection that holds `claims`, without a signature or a hook. */
enum grant standing_grant(const struct access *access, const struct identity *identity,
                          const struct claims *claims, struct slice channel);

/* In refresh.c. Accepts NULL. */
void review_free(struct review *review);

/* In withdrawal.c. */
void withdrawals_init(struct withdrawals *withdrawals);
void withdrawals_prune(struct withdrawals *withdrawals);
void withdrawals_free(struct withdrawals *withdrawals);
/* Applies to the client what was withdrawn from `user_id` while the check waited. */
enum termination check_catch_up(const struct access_check *check, struct slice user_id);
/* The token that a refresh has just brought is older than whatever was withdrawn while it waited.
 */
void check_redate_withdrawn(const struct access_check *check);
/* The withdrawal that stands against the channel, or NULL; and whether it holds for a token. */
const struct withdrawn *withdrawn_find(const struct identity *identity, struct slice channel);
bool withdrawn_covers(const struct withdrawn *withdrawn, const struct claims *claims);

#endif
