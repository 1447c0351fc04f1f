/* channels/broker/redis/link/resolver.h: looks a host up off the loop, where hiredis would block.
 */
#ifndef CRIER_CHANNELS_BROKER_REDIS_LINK_RESOLVER_H
#define CRIER_CHANNELS_BROKER_REDIS_LINK_RESOLVER_H

#include "base/string_list.h"

/* Takes over `addresses`, which are numeric, and empty if there is an `error`. */
typedef void redis_resolved_fn(void *owner, const char *error, struct string_list addresses);

struct redis_resolver;

/* Calls `done` on a later turn, and frees itself then. NULL if `host` cannot be a name. */
struct redis_resolver *redis_resolve(const char *host, redis_resolved_fn *done, void *owner);

/* `done` will not be called. */
void redis_resolver_cancel(struct redis_resolver *resolver);

#endif
