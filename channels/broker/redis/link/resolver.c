#include "channels/broker/redis/link/resolver.h"

#include "base/loop.h"

struct redis_resolver {
    uv_getaddrinfo_t request;
    redis_resolved_fn *done;
    void *owner;
};

static void on_resolved(uv_getaddrinfo_t *request, int status, struct addrinfo *results)
{
    struct redis_resolver *resolver = container_of(request, struct redis_resolver, request);
    if (resolver->done) {
        struct string_list addresses = {0};
        char text[NI_MAXHOST];
        for (struct addrinfo *result = results; result; result = result->ai_next)
            if (!getnameinfo(result->ai_addr, result->ai_addrlen, text, sizeof text, NULL, 0,
                             NI_NUMERICHOST))
                string_list_add(&addresses, slice_of(text));
        const char *error = addresses.count ? NULL : uv_strerror(status ? status : UV_EAI_NODATA);
        resolver->done(resolver->owner, error, addresses);
    }
    uv_freeaddrinfo(results);
    free(resolver);
}

struct redis_resolver *redis_resolve(const char *host, redis_resolved_fn *done, void *owner)
{
    struct redis_resolver *resolver = xcalloc(1, sizeof *resolver);
    resolver->done = done;
    resolver->owner = owner;
    if (uv_getaddrinfo(loop_uv(), &resolver->request, on_resolved, host, NULL,
                       &(struct addrinfo){.ai_socktype = SOCK_STREAM}) == 0)
        return resolver;
    free(resolver);
    return NULL;
}

void redis_resolver_cancel(struct redis_resolver *resolver)
{
    resolver->done = NULL;
    uv_cancel((uv_req_t *)&resolver->request);
}
