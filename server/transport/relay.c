#include "server/transport/relay.h"

#include <stdio.h>

#include "base/crypto.h"
#include "base/loop.h"
#include "base/timer.h"
#include "channels/channel_name.h"
#include "server/transport/relay_letter.h"

#define CHANNEL_PREFIX "#relay-"

enum {
    WORKER_ID_BYTES = 8,
    CHANNEL_BYTES = sizeof CHANNEL_PREFIX + MAX_KEY_BYTES,
    PROBE_INTERVAL_MS = 3000,
    ANSWER_MARGIN_MS = 5000,
    SETTLING_MS = 3000, /* for the other workers to be back too, after a lost link */
};

struct doorbell {
    struct relay *relay;
    struct broker_subscription *subscription;
    void (*ready)(void *context);
    void *context;
    char channel[CHANNEL_BYTES];
};

struct relay {
    struct broker *broker;
    struct table held;
    struct table journeys; /* by visit id */
    struct table guests;   /* the same */
    struct doorbell *inbox;
    uint64_t last_visit_id;
    uint64_t settled_at_ms; /* UINT64_MAX while its link is lost */
    char worker_id[WORKER_ID_BYTES];
};

/* A visit that is away. It outlives the visit until the broker has answered for its letters. */
struct journey {
    struct table_entry entry;
    struct relay *relay;
    struct visit *visit; /* NULL once it has ended */
    struct timer timer;
    uint64_t id, deadline_ms;
    unsigned letters_in_flight;
    char key[MAX_KEY_BYTES + 1];
};

/* Stands in for a visit from another worker. */
struct guest {
    struct visit visit;
    struct table_entry entry; /* once it is parked */
    struct relay *relay;
    bool is_parked;
    char reply_to[CHANNEL_BYTES];
};

static struct slice channel_for(struct slice key, char channel[CHANNEL_BYTES])
{
    if (!memchr(key.data, '.', key.len) && key.len > WORKER_ID_BYTES)
        key.len = WORKER_ID_BYTES;
    snprintf(channel, CHANNEL_BYTES, CHANNEL_PREFIX "%.*s", SLICE_ARGS(key));
    return slice_of(channel);
}

static void post(struct relay *relay, struct slice channel, const struct letter *letter,
                 broker_published_fn *done, void *context)
{
    struct buffer text = {0};
    letter_add(&text, letter);
    struct broker_publication publication = {.channel = channel, .payload = buffer_slice(&text)};
    relay->broker->ops->publish(relay->broker, &publication, 1, SLICE_NONE, done, context);
    buffer_free(&text);
}

static void end_journey(struct journey *journey, enum visit_outcome outcome, struct slice body)
{
    struct visit *visit = journey->visit;
    if (visit) {
        table_remove(&journey->relay->journeys, &journey->entry);
        timer_stop(&journey->timer);
        journey->visit = NULL;
        visit->journey = NULL;
    }
    if (!journey->letters_in_flight)
        free(journey);
    if (visit)
        visit_answer(visit, outcome, body);
}

static void on_posted(void *context, const char *error, bool heard)
{
    struct journey *journey = context;
    journey->letters_in_flight--;
    if (!journey->visit || error) {
        end_journey(journey, VISIT_FAILED, SLICE_NONE);
    } else if (!heard) {
        /* Nobody hears a new session's key either, so only a token's worker is waited for. */
        bool may_return =
            !strchr(journey->key, '.') && loop_now_ms() < journey->relay->settled_at_ms;
        end_journey(journey, may_return ? VISIT_FAILED : VISIT_GONE, SLICE_NONE);
    }
}

static void post_for(struct journey *journey, struct visit_request request)
{
    char channel[CHANNEL_BYTES];
    request.key = slice_of(journey->key);
    struct letter letter = {.visit_id = journey->id,
                            .reply_to = slice_of(journey->relay->inbox->channel),
                            .request = request};
    journey->letters_in_flight++;
    post(journey->relay, channel_for(request.key, channel), &letter, on_posted, journey);
}

/* A worker that was killed answers nothing, but it also hears nothing. */
static void on_journey_timer(struct timer *timer)
{
    struct journey *journey = container_of(timer, struct journey, timer);
    if (loop_now_ms() >= journey->deadline_ms) {
        end_journey(journey, VISIT_FAILED, SLICE_NONE);
        return;
    }
    timer_start(timer, PROBE_INTERVAL_MS, on_journey_timer);
    post_for(journey, (struct visit_request){.kind = VISIT_PROBE});
}

static struct slice id_key(const uint64_t *id)
{
    return (struct slice){(const char *)id, sizeof *id};
}

static void start_journey(struct relay *relay, struct visit *visit,
                          const struct visit_request *request, uint64_t wait_ms)
{
    struct journey *journey = xmalloc(sizeof *journey);
    *journey = (struct journey){.relay = relay,
                                .visit = visit,
                                .id = visit->id,
                                .deadline_ms = loop_now_ms() + wait_ms + ANSWER_MARGIN_MS};
    snprintf(journey->key, sizeof journey->key, "%.*s", SLICE_ARGS(request->key));
    visit->journey = journey;
    table_add(&relay->journeys, &journey->entry, id_key(&journey->id));
    timer_start(&journey->timer, PROBE_INTERVAL_MS, on_journey_timer);
    post_for(journey, *request);
}

/* False if it is not held here. */
static bool visit_here(struct relay *relay, struct visit *visit,
                       const struct visit_request *request)
{
    struct table_entry *entry = table_find(&relay->held, request->key);
    if (entry) {
        struct held *held = container_of(entry, struct held, entry);
        held->ops->visit(held, visit, request);
    }
    return entry != NULL;
}

void relay_visit(struct relay *relay, struct visit *visit, const struct visit_request *request,
                 uint64_t wait_ms)
{
    visit->id = ++relay->last_visit_id;
    if (visit_here(relay, visit, request))
        return;
    if (!request->key.len || request->key.len > MAX_KEY_BYTES)
        visit_answer(visit, VISIT_GONE, SLICE_NONE);
    else
        start_journey(relay, visit, request, wait_ms);
}

static void ignore_answer(struct visit *visit, enum visit_outcome outcome, struct slice body)
{
    (void)visit, (void)outcome, (void)body;
}

void relay_abandon(struct visit *visit)
{
    struct visit_request notice = {.kind = VISIT_ABANDON, .number = visit->id};
    if (visit->journey) {
        post_for(visit->journey, notice);
        end_journey(visit->journey, VISIT_GONE, SLICE_NONE);
    } else if (visit->host) {
        visit->host->ops->visit(visit->host, &(struct visit){.answered = ignore_answer}, &notice);
    }
}

static void on_guest_answered(struct visit *visit, enum visit_outcome outcome, struct slice body)
{
    struct guest *guest = container_of(visit, struct guest, visit);
    struct letter answer = {.visit_id = visit->id, .request.body = body, .outcome = outcome};
    post(guest->relay, slice_of(guest->reply_to), &answer, NULL, NULL);
    if (guest->is_parked)
        table_remove(&guest->relay->guests, &guest->entry);
    free(guest);
}

static void on_guest_parked(struct visit *visit)
{
    struct guest *guest = container_of(visit, struct guest, visit);
    guest->is_parked = true;
    table_add(&guest->relay->guests, &guest->entry, id_key(&visit->id));
}

static void receive_guest(struct relay *relay, const struct letter *letter)
{
    bool is_probe = letter->request.kind == VISIT_PROBE;
    if (is_probe && table_find(&relay->guests, id_key(&letter->visit_id)))
        return;
    struct guest *guest = xmalloc(sizeof *guest);
    *guest = (struct guest){
        .visit = {.answered = on_guest_answered, .parked = on_guest_parked, .id = letter->visit_id},
        .relay = relay};
    snprintf(guest->reply_to, sizeof guest->reply_to, "%.*s", SLICE_ARGS(letter->reply_to));
    /* A visit that is probed for and is not here was lost with a link, or its answer was. */
    if (is_probe || !visit_here(relay, &guest->visit, &letter->request))
        visit_answer(&guest->visit, is_probe ? VISIT_FAILED : VISIT_GONE, SLICE_NONE);
}

static void on_letter(void *owner, const struct broker_message *message)
{
    struct relay *relay = ((struct doorbell *)owner)->relay;
    struct letter letter;
    if (!letter_parse(&letter, message->payload))
        return;
    if (!letter.reply_to.len) {
        struct table_entry *entry = table_find(&relay->journeys, id_key(&letter.visit_id));
        if (entry)
            end_journey(container_of(entry, struct journey, entry), letter.outcome,
                        letter.request.body);
    } else if (channel_is_internal(letter.reply_to)) {
        receive_guest(relay, &letter);
    }
}

static void fail_journeys(struct relay *relay)
{
    table_for_each(entry, &relay->journeys)
        end_journey(container_of(entry, struct journey, entry), VISIT_FAILED, SLICE_NONE);
}

static void on_ready(void *owner, const struct broker_snapshot *snapshot)
{
    (void)snapshot;
    struct doorbell *doorbell = owner;
    if (doorbell == doorbell->relay->inbox && doorbell->relay->settled_at_ms == UINT64_MAX)
        doorbell->relay->settled_at_ms = loop_now_ms() + SETTLING_MS;
    if (doorbell->ready)
        doorbell->ready(doorbell->context);
}

static void on_interrupted(void *owner)
{
    struct doorbell *doorbell = owner;
    if (doorbell == doorbell->relay->inbox) {
        doorbell->relay->settled_at_ms = UINT64_MAX;
        fail_journeys(doorbell->relay);
    }
}

struct doorbell *doorbell_new(struct relay *relay, struct slice key, void (*ready)(void *context),
                              void *context)
{
    static const struct broker_listener listener = {
        .ready = on_ready, .interrupted = on_interrupted, .message = on_letter};
    struct doorbell *doorbell = xmalloc(sizeof *doorbell);
    *doorbell = (struct doorbell){.relay = relay, .ready = ready, .context = context};
    doorbell->subscription = relay->broker->ops->subscribe(
        relay->broker, channel_for(key, doorbell->channel), &listener, doorbell);
    return doorbell;
}

void doorbell_free(struct doorbell *doorbell)
{
    struct broker *broker = doorbell->relay->broker;
    broker->ops->unsubscribe(broker, doorbell->subscription);
    free(doorbell);
}

/* `len` is a multiple of 4, and at most TOKEN_BYTES. */
static void fill_randomly(char *text, size_t len)
{
    unsigned char bytes[TOKEN_BYTES];
    crypto_random(bytes, len / 4 * 3);
    struct buffer encoded = {0};
    base64url_encode(&encoded, bytes, len / 4 * 3);
    memcpy(text, encoded.data, len);
    buffer_free(&encoded);
}

struct relay *relay_new(struct broker *broker)
{
    struct relay *relay = xmalloc(sizeof *relay);
    *relay = (struct relay){.broker = broker};
    /* So that visits from different workers have different ids. */
    crypto_random(&relay->last_visit_id, sizeof relay->last_visit_id);
    fill_randomly(relay->worker_id, WORKER_ID_BYTES);
    relay->inbox =
        doorbell_new(relay, (struct slice){relay->worker_id, WORKER_ID_BYTES}, NULL, NULL);
    return relay;
}

void relay_free(struct relay *relay)
{
    if (!relay)
        return;
    while (relay->held.first) {
        struct held *held = container_of(relay->held.first, struct held, entry);
        held->ops->evict(held);
    }
    fail_journeys(relay);
    doorbell_free(relay->inbox);
    free(relay);
}

void relay_make_token(const struct relay *relay, char token[TOKEN_BYTES])
{
    memcpy(token, relay->worker_id, WORKER_ID_BYTES);
    fill_randomly(token + WORKER_ID_BYTES, TOKEN_BYTES - WORKER_ID_BYTES);
}

void relay_hold(struct relay *relay, struct held *held, const struct held_ops *ops,
                struct slice key)
{
    held->ops = ops;
    table_add(&relay->held, &held->entry, key);
}

void relay_let_go(struct relay *relay, struct held *held)
{
    table_remove(&relay->held, &held->entry);
}

bool relay_holds(const struct relay *relay, struct slice key)
{
    return table_find(&relay->held, key) != NULL;
}
