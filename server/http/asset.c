#include "server/http/asset.h"

#include "base/glob.h"

static const char *content_type(struct slice path)
{
    if (glob_match(SLICE("*.js"), path))
        return "text/javascript; charset=utf-8";
    if (glob_match(SLICE("*.css"), path))
        return "text/css; charset=utf-8";
    if (glob_match(SLICE("*.svg"), path))
        return "image/svg+xml";
    return "text/html; charset=utf-8";
}

bool asset_serve(struct exchange *exchange, const struct asset *assets, struct slice path)
{
    while (assets->path && !slice_is(path, assets->path))
        assets++;
    if (!assets->path)
        return false;
    const struct request *request = exchange_request(exchange);
    if (!request_is(request, "GET") && !request_is(request, "HEAD"))
        exchange_wrong_method(exchange, "GET, HEAD");
    else
        exchange_respond(
            exchange,
            &(struct response){.status = 200,
                               .content_type = content_type(path),
                               .headers = "Content-Security-Policy: default-src 'self'; img-src "
                                          "'self' data:; base-uri 'none'; form-action 'none'; "
                                          "frame-ancestors 'none'\r\n"
                                          "Referrer-Policy: same-origin\r\n",
                               .body = slice_of(assets->text)});
    return true;
}
