#include "server/admin/admin.h"

#include "auth/api_signature.h"
#include "base/incident.h"
#include "channels/event.h"
#include "server/admin/calls.h"
#include "server/admin/cluster_query.h"
#include "server/admin/prefix_search.h"
#include "server/admin/prometheus.h"
#include "server/admin/publish_count.h"
#include "server/admin/report.h"
#include "server/admin/tail.h"
#include "server/http/asset.h"

enum {
    COUNT_AFTER_SCRAPE_MS = 5 * 60 * 1000
};

static const char page[] = {
#include "clients/dashboard/index.html.inc"
};
static const char style[] = {
#include "clients/dashboard/dashboard.css.inc"
};
static const char dashboard_script[] = {
#include "clients/dashboard/dashboard.js.inc"
};
static const char api_script[] = {
#include "clients/dashboard/api.js.inc"
};
static const char chart_script[] = {
#include "clients/dashboard/chart.js.inc"
};
static const char dom_script[] = {
#include "clients/dashboard/dom.js.inc"
};
static const char inspector_script[] = {
#include "clients/dashboard/inspector.js.inc"
};
static const char overview_script[] = {
#include "clients/dashboard/overview.js.inc"
};
static const char people_script[] = {
#include "clients/dashboard/people.js.inc"
};
static const char prefixes_script[] = {
#include "clients/dashboard/prefixes.js.inc"
};
static const char workers_script[] = {
#include "clients/dashboard/workers.js.inc"
};

static const struct asset assets[] = {
    {"/", page},
    {"/dashboard.css", style},
    {"/dashboard.js", dashboard_script},
    {"/api.js", api_script},
    {"/chart.js", chart_script},
    {"/dom.js", dom_script},
    {"/inspector.js", inspector_script},
    {"/overview.js", overview_script},
    {"/people.js", people_script},
    {"/prefixes.js", prefixes_script},
    {"/workers.js", workers_script},
    {0},
};

void admin_open(void)
{
    reports_open();
    cluster_queries_serve();
}

void admin_leave(const struct app *app)
{
    tails_close(app);
    prefix_searches_close(app);
    publish_count_leave(app);
    incidents_forget(app->id);
}

void admin_close(void)
{
    for_each_app(app)
        admin_leave(app);
}

static void serve_metrics(struct exchange *exchange)
{
    publish_count_want(COUNT_AFTER_SCRAPE_MS);
    struct buffer text = {0};
    prometheus_add_totals(&text);
    exchange_respond(exchange,
                     &(struct response){.status = 200,
                                        .content_type = "text/plain; version=0.0.4; charset=utf-8",
                                        .body = buffer_slice(&text)});
    buffer_free(&text);
}

/* The app that the request's secret belongs to, or NULL. */
static struct app *app_of_secret(const struct request *request)
{
    struct slice secret = bearer_credential(request_header(request, "authorization"));
    for_each_app(app)
        if (secret.len && api_secret_matches(app->access, secret))
            return app;
    return NULL;
}

static void on_admin_request(struct exchange *exchange)
{
    const struct request *request = exchange_request(exchange);
    struct slice path = request->path;
    if (slice_is(path, "/metrics")) {
        serve_metrics(exchange);
    } else if (slice_is(path, "/healthz")) {
        exchange_json(exchange, 200, SLICE("{\"status\":\"ok\"}\n"));
    } else if (slice_take(&path, SLICE("/api/"))) {
        struct app *app = app_of_secret(request);
        if (app)
            admin_call(app, exchange, path, false);
        else
            exchange_fail(exchange, 401, "that is not an app's secret");
    } else if (!asset_serve(exchange, assets, path)) {
        exchange_fail(exchange, 404, "there is nothing at this path");
    }
}

static void on_console_request(struct exchange *exchange)
{
    const struct request *request = exchange_request(exchange);
    struct slice path = request->path;
    struct slice id = request_arg(request, "app");
    struct app *app = id.data ? app_by_id(id) : first_app;
    slice_take(&path, SLICE("/api/"));
    if (app)
        admin_call(app, exchange, path, true);
    else
        exchange_fail(exchange, 404, "no app has that id");
}

static size_t max_body_bytes(const struct request *request)
{
    (void)request;
    return event_max_payload(server_settings->max_event_bytes);
}

/* An operator sees the answer, so a refusal is an incident only without the secret. */
static const char *app_of_admin_request(const struct request *request)
{
    return app_of_secret(request) ? NULL : UNKNOWN_APP;
}

static const char *app_of_console_request(const struct request *request)
{
    (void)request;
    return NULL;
}

const struct http_service admin_service = {.service = HTTP_SERVICE(false),
                                           .request = on_admin_request,
                                           .app_of = app_of_admin_request,
                                           .max_body_bytes = max_body_bytes};
const struct http_service console_service = {.service = HTTP_SERVICE(false),
                                             .request = on_console_request,
                                             .app_of = app_of_console_request,
                                             .max_body_bytes = max_body_bytes};
