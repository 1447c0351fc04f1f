/* Sharing the subscribed link among the apps. */
#include "base/metrics.h"
#include "channels/broker/redis/session/session.h"

void redis_session_attach(struct redis_session *session, struct redis_tenant *tenant)
{
    list_append(&session->tenants, &tenant->link);
    session->tenant_count++;
    if (session->phase == SESSION_LINKED)
        tenant->linked(tenant);
}

void redis_session_detach(struct redis_session *session, struct redis_tenant *tenant)
{
    list_remove(&tenant->link);
    session->tenant_count--;
}

void redis_session_set_serving(struct redis_session *session, struct redis_tenant *tenant,
                               bool serving)
{
    tenant->serving = serving;
    bool all = serving;
    list_for_each(link, &session->tenants)
        all = all && container_of(link, struct redis_tenant, link)->serving;
    metric_set(METRIC_BROKER_UP, all);
}

void redis_session_listen(struct redis_session *session, struct slice verb, struct slice name,
                          struct redis_ticket *ticket)
{
    if (session->phase != SESSION_LINKED ||
        !redis_link_send(session->subscriber, (struct slice[]){verb, name}, name.data ? 2 : 1, NULL,
                         NULL, NULL))
        return;
    session->tickets_issued++;
    if (ticket) {
        ticket->number = session->tickets_issued;
        list_append(&session->tickets, &ticket->link);
    }
}

static void deliver(struct redis_session *session, struct slice name, struct slice payload,
                    struct slice pattern)
{
    list_for_each(link, &session->tenants) {
        struct redis_tenant *tenant = container_of(link, struct redis_tenant, link);
        if (slice_take(&name, tenant->prefix)) {
            tenant->message(tenant, name, payload, pattern);
            return;
        }
    }
}

/* Each command has one name, and so one answer. */
static void confirm(struct redis_session *session, const struct resp_push *push)
{
    session->tickets_answered++;
    if (list_empty(&session->tickets))
        return;
    struct redis_ticket *ticket = container_of(session->tickets.next, struct redis_ticket, link);
    if (ticket->number != session->tickets_answered)
        return;
    list_remove(&ticket->link);
    if (!push->is_error) {
        ticket->confirmed(ticket, NULL);
        return;
    }
    char *error = slice_dup(push->items[0]);
    if (slice_starts(push->items[0], SLICE("NOPERM")))
        ticket->confirmed(ticket, error);
    else
        redis_link_fail(session->subscriber, "it refused a subscription: %s", error);
    free(error);
}

void redis_session_route(void *session, const struct resp_push *push)
{
    const struct slice *items = push->items;
    if (push->count == 3 && slice_equal(items[0], SLICE("message")))
        deliver(session, items[1], items[2], SLICE_NONE);
    else if (push->count == 4 && slice_equal(items[0], SLICE("pmessage")))
        deliver(session, items[2], items[3], items[1]);
    else
        confirm(session, push);
}
