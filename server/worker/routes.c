#include "server/worker/routes.h"

#include "base/incident.h"
#include "server/chat/page.h"
#include "server/client/connection.h"
#include "server/net/websocket.h"
#include "server/pusher/api.h"
#include "server/transport/transports.h"
#include "server/worker/apps.h"

enum {
    MIN_API_BODY_LIMIT = 16 * 1024 * 1024
};

static const char unknown_key[] = "no app has that key";

static bool is_draining;

void routes_fail_readiness(void)
{
    is_draining = true;
}

/* The path less base-path; SLICE_NONE if it lies outside. */
static struct slice local_path(const struct request *request)
{
    struct slice path = request->path;
    if (!slice_take(&path, slice_of(server_settings->base_path)))
        return SLICE_NONE;
    if (!path.len)
        return SLICE("/");
    return path.data[0] == '/' ? path : SLICE_NONE;
}

static size_t max_body_bytes(const struct request *request)
{
    struct slice path = local_path(request);
    if (slice_starts(path, SLICE("/apps/"))) {
        size_t one_event = event_max_payload(server_settings->max_event_bytes) + SOCKET_WRITE_BYTES;
        return one_event > MIN_API_BODY_LIMIT ? one_event : MIN_API_BODY_LIMIT;
    }
    /* pusher-js's fallbacks send a message inside a string, where escapes can double it. */
    return slice_starts(path, SLICE("/pusher/")) ? 2 * MAX_CLIENT_MESSAGE_BYTES + 4
                                                 : MAX_CLIENT_MESSAGE_BYTES;
}

static bool is_from_backend(struct request *request)
{
    return api_head_is_genuine(request, local_path(request));
}

static bool is_publish(const struct request *request)
{
    return api_is_publish(request, local_path(request));
}

static const char *app_of(const struct request *request)
{
    struct slice path = local_path(request);
    const struct app *app = NULL;
    if (slice_take(&path, SLICE("/apps/")))
        app = app_by_id(request_decode(request, slice_split(&path, '/')));
    else if (slice_take(&path, SLICE("/app/")) || slice_take(&path, SLICE("/pusher/app/")))
        app = app_by_key(request_decode(request, slice_split(&path, '/')));
    return app ? app->id : UNKNOWN_APP;
}

static struct app *take_app(const struct request *request, struct slice *path)
{
    struct app *app = app_by_key(request_decode(request, slice_split(path, '/')));
    if (!app)
        incident_report(METRIC_REFUSED_CONNECTIONS, UNKNOWN_APP, SLICE_NONE, unknown_key);
    return app;
}

static void on_websocket(struct socket *socket, struct request *request)
{
    struct slice path = local_path(request);
    bool is_app_path = slice_take(&path, SLICE("/app/"));
    struct app *app = is_app_path ? take_app(request, &path) : NULL;
    if (!is_app_path || path.len)
        websocket_refuse(socket, CLOSE_BAD_PATH, "a WebSocket's path is /app/KEY");
    else if (!app)
        websocket_refuse(socket, CLOSE_UNKNOWN_APP, unknown_key);
    else
        websocket_serve(app, socket, request);
}

static bool has_method(struct exchange *exchange, const char *method)
{
    bool has = request_is(exchange_request(exchange), method);
    if (!has)
        exchange_wrong_method(exchange, method);
    return has;
}

/* Apps add headers of their own, for tracing or against forgery, and none can do harm here. */
static void answer_preflight(struct exchange *exchange)
{
    struct slice asked =
        request_header(exchange_request(exchange), "access-control-request-headers");
    char *headers = xasprintf("Access-Control-Allow-Methods: GET, POST\r\n"
                              "Access-Control-Allow-Headers: authorization, cache-control, "
                              "content-type, last-event-id%s%.*s\r\n"
                              "Access-Control-Max-Age: 86400\r\n",
                              asked.len ? ", " : "", SLICE_ARGS(asked));
    exchange_respond(exchange, &(struct response){.status = 204, .headers = headers});
    free(headers);
}

static void route_client(struct exchange *exchange, struct slice path, bool is_fallback)
{
    const struct request *request = exchange_request(exchange);
    struct app *app = take_app(request, &path);
    struct slice origin = request_header(request, "origin");
    bool is_trusted = app && origin.len &&
                      access_trusts_origin(app->access, origin, request_header(request, "host"));
    exchange_allow_pages(exchange, is_trusted ? origin : SLICE_NONE);

    if (request_is(request, "OPTIONS")) {
        answer_preflight(exchange);
    } else if (!app) {
        exchange_fail(exchange, 404, unknown_key);
    } else if (is_fallback) {
        if (has_method(exchange, "POST"))
            xhr_serve(app, exchange, path);
    } else if (slice_is(path, "poll")) {
        if (has_method(exchange, "GET"))
            poll_serve(app, exchange);
    } else if (slice_is(path, "sse")) {
        if (has_method(exchange, "GET"))
            sse_serve(app, exchange);
    } else if (slice_is(path, "send")) {
        if (has_method(exchange, "POST"))
            send_serve(app, exchange);
    } else {
        exchange_fail(exchange, path.len ? 404 : 400,
                      "/app/KEY takes a WebSocket upgrade, or else /sse, /poll or /send after it");
    }
}

/* A probe that fails is no incident. */
static void answer_readiness(struct exchange *exchange)
{
    if (is_draining)
        exchange_json(exchange, 503, SLICE("{\"error\":\"the server is shutting down\"}\n"));
    else if (!apps_have_been_up())
        exchange_json(exchange, 503, SLICE("{\"error\":\"Redis has not been reached yet\"}\n"));
    else
        exchange_json(exchange, 200, SLICE("{\"status\":\"ready\"}\n"));
}

static void on_request(struct exchange *exchange)
{
    const struct request *request = exchange_request(exchange);
    struct slice path = local_path(request);
    /* Probes reach a node directly, so they may leave base-path out. */
    struct slice probe = path.data ? path : request->path;
    if (slice_starts(path, SLICE("/apps/")))
        api_handle(exchange, path);
    else if (slice_take(&path, SLICE("/app/")))
        route_client(exchange, path, false);
    else if (slice_take(&path, SLICE("/pusher/app/")))
        route_client(exchange, path, true);
    else if (slice_is(probe, "/healthz"))
        exchange_json(exchange, 200, SLICE("{\"status\":\"ok\"}\n"));
    else if (slice_is(probe, "/readyz"))
        answer_readiness(exchange);
    else if (!server_settings->demo || !chat_page_serve(exchange, path))
        exchange_fail(exchange, 404, "there is nothing at this path");
}

/* The apps may have closed by now. But a refusal holds nothing of a user's, so an EventSource that
 * sends cookies may read it from any page. */
static void on_refused(struct exchange *exchange, int status, const char *cause)
{
    const struct request *request = exchange_request(exchange);
    struct slice path = local_path(request);
    bool is_app_path = slice_take(&path, SLICE("/app/"));
    slice_split(&path, '/');
    if (is_app_path && slice_is(path, "sse") && request_is(request, "GET")) {
        exchange_allow_pages(exchange, request_header(request, "origin"));
        sse_refuse(exchange, status, cause);
    } else {
        exchange_fail(exchange, status, cause);
    }
}

/* Pusher's Swift client asks for the second by name. */
static const char *const subprotocols[] = {"crier", "pusher-channels-protocol-7", NULL};

const struct http_service main_service = {
    .service = HTTP_SERVICE(true),
    .request = on_request,
    .max_body_bytes = max_body_bytes,
    .app_of = app_of,
    .refuse = on_refused,
    .is_trusted = is_from_backend,
    .can_overlap = is_publish,
    .websocket = on_websocket,
    .subprotocols = subprotocols,
};
