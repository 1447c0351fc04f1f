#include "server/transport/session.h"

void session_init(struct session *session, const struct transport *transport,
                  const struct held_ops *ops, struct app *app, struct slice key)
{
    *session = (struct session){0};
    connection_init(&session->connection, transport, app);
    memcpy(session->key, key.data, key.len);
    relay_hold(app->relay, &session->held, ops, (struct slice){session->key, key.len});
}

static void on_forgotten(struct timer *timer)
{
    struct held *held = &container_of(timer, struct session, timer)->held;
    held->ops->evict(held);
}

void session_await_visit(struct session *session)
{
    timer_start(&session->timer, server_settings->poll_grace_ms, on_forgotten);
}

void session_park(struct session *session, struct visit *visit, uint64_t timeout_ms,
                  void (*timed_out)(struct timer *timer))
{
    visit->host = &session->held;
    session->parked = visit;
    timer_start(&session->timer, timeout_ms, timed_out);
    subscriber_resume(&session->connection.subscriber);
    if (visit->parked)
        visit->parked(visit);
}

void session_answer(struct session *session, enum visit_outcome outcome, struct slice body)
{
    struct visit *visit = session->parked;
    if (!visit)
        return;
    session->parked = NULL;
    timer_start(&session->timer, outcome == VISIT_LAST_ANSWER ? 0 : server_settings->poll_grace_ms,
                on_forgotten);
    visit_answer(visit, outcome, body);
}

void session_release(struct session *session)
{
    relay_let_go(session->connection.app->relay, &session->held);
    connection_release(&session->connection);
    session_answer(session, VISIT_GONE, SLICE_NONE);
    timer_stop(&session->timer);
}
