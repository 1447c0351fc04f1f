/* The URL of Redis. */
#include "base/alloc.h"
#include "channels/broker/redis/link/url.h"
#include "tests/fuzz/fuzz.h"

void fuzz_redis_url(struct slice input)
{
    char *text = slice_dup(input);
    struct redis_url url;
    struct error error;
    if (redis_url_parse(text, &url, &error)) {
        require(url.address_count == 1 || (url.address_count && (url.master_name || url.cluster)));
        for (size_t i = 0; i < url.address_count; i++)
            require(strstr(redis_address_text(&url.addresses[i]).text, url.addresses[i].host));
        redis_url_free(&url);
    } else {
        require(!strstr(error.text, "hunter2"));
    }
    free(text);
}
