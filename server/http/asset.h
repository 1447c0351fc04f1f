/* server/http/asset.h: files that are built into the binary. */
#ifndef CRIER_SERVER_HTTP_ASSET_H
#define CRIER_SERVER_HTTP_ASSET_H

#include "server/http/exchange.h"

/* A path that ends in a slash is a page; any other has its type from its extension. */
struct asset {
    const char *path;
    const char *text;
};

/* Answers the exchange if `path` is one of `assets`, a list that ends with {0}. A page may load
 * and reach only its own origin, and may hold no inline script or style. */
bool asset_serve(struct exchange *exchange, const struct asset *assets, struct slice path);

#endif
