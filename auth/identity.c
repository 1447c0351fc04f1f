#include "auth/identity.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/rawjson.h"

enum {
    EXPIRING_MS = 30 * 1000,
    /* Timers count steady time, and `exp` is on a clock that can be set. */
    LONGEST_WAIT_MS = 60 * 1000
};

struct identity *identity_new(void)
{
    return xcalloc(1, sizeof(struct identity));
}

void identity_store(struct slice *field, struct slice text)
{
    char *copy = text.data ? slice_dup(text) : NULL;
    free((char *)field->data);
    *field = (struct slice){copy, text.len};
}

struct slice user_id_from_json(struct slice value, struct buffer *storage)
{
    struct slice id = rawjson_is_number(value) ? value : rawjson_string(value, storage);
    return id.len ? id : SLICE_NONE;
}

bool identity_set_user(struct identity *identity, struct slice id, struct slice info)
{
    struct buffer storage = {0};
    id = user_id_from_json(id, &storage);
    if (id.len) {
        if (info.len || !slice_equal(id, identity->user_id))
            identity_store(&identity->user_info, info);
        identity_store(&identity->user_id, id);
    }
    buffer_free(&storage);
    return id.len != 0;
}

struct slice identity_user_id(const struct identity *identity)
{
    return identity ? identity->user_id : SLICE_NONE;
}

struct slice identity_user_info(const struct identity *identity)
{
    return identity ? identity->user_info : SLICE_NONE;
}

uint64_t identity_expiry_ms(const struct identity *identity)
{
    return identity ? identity->claims.expiry_ms : 0;
}

bool identity_is_vouched(const struct identity *identity)
{
    return identity && identity->is_vouched;
}

static void on_token_timer(struct timer *timer);

static void await_token(struct identity *identity, uint64_t now_ms)
{
    uint64_t due_ms = identity->expiring_ms ? identity->expiring_ms : identity->claims.expiry_ms;
    uint64_t wait_ms = due_ms > now_ms ? due_ms - now_ms : 0;
    timer_start(&identity->timer, wait_ms < LONGEST_WAIT_MS ? wait_ms : LONGEST_WAIT_MS,
                on_token_timer);
}

static void on_token_timer(struct timer *timer)
{
    struct identity *identity = container_of(timer, struct identity, timer);
    uint64_t now_ms = clock_wall_us() / 1000;
    if (now_ms >= identity->claims.expiry_ms) {
        identity->report(identity->context, IDENTITY_EXPIRED);
        return;
    }
    bool is_expiring = identity->expiring_ms && now_ms >= identity->expiring_ms;
    if (is_expiring)
        identity->expiring_ms = 0;
    await_token(identity, now_ms);
    if (is_expiring)
        identity->report(identity->context, IDENTITY_EXPIRING);
}

void identity_watch_token(struct identity *identity, identity_event_fn *report, void *context)
{
    if (!identity_expiry_ms(identity))
        return;
    uint64_t now_ms = clock_wall_us() / 1000, expiry_ms = identity->claims.expiry_ms;
    uint64_t half_ms = expiry_ms > now_ms ? (expiry_ms - now_ms) / 2 : 0;
    identity->expiring_ms = expiry_ms - (half_ms < EXPIRING_MS ? half_ms : EXPIRING_MS);
    identity->report = report;
    identity->context = context;
    await_token(identity, now_ms);
}

static void on_vouch_deadline(struct timer *timer)
{
    struct identity *identity = container_of(timer, struct identity, timer);
    if (!identity->is_vouched)
        identity->report(identity->context, IDENTITY_UNVOUCHED);
}

void identity_await_vouching(struct identity **identity, uint64_t timeout_ms,
                             identity_event_fn *report, void *context)
{
    if (!*identity)
        *identity = identity_new();
    if ((*identity)->is_vouched)
        return;
    (*identity)->report = report;
    (*identity)->context = context;
    timer_start(&(*identity)->timer, timeout_ms, on_vouch_deadline);
}

void identity_unwatch(struct identity *identity)
{
    if (identity)
        timer_stop(&identity->timer);
}

void identity_free(struct identity *identity)
{
    if (!identity)
        return;
    timer_stop(&identity->timer);
    identity_store(&identity->user_id, SLICE_NONE);
    identity_store(&identity->user_info, SLICE_NONE);
    identity_store(&identity->handshake, SLICE_NONE);
    identity_store(&identity->claims.text, SLICE_NONE);
    for (struct withdrawn *each; (each = identity->withdrawn); free(each))
        identity->withdrawn = each->next;
    free(identity);
}
