#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "channels/broker/redis/link/link_state.h"
#include "tests/unit/support/unit.h"

static void on_opened(void *owner, struct redis_link *link)
{
    (void)owner, (void)link;
}

static void on_failed(void *owner, const char *why)
{
    (void)owner;
    fail_msg("%s", why);
}

TEST(a_command_does_not_wait_for_the_last_one_to_be_acknowledged)
{
    static const struct redis_link_listener listener = {on_opened, on_failed};
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof place;
    int server = socket(AF_INET, SOCK_STREAM, 0);
    assert_true(server >= 0 && !bind(server, (struct sockaddr *)&place, size) &&
                !listen(server, 1) && !getsockname(server, (struct sockaddr *)&place, &size));

    struct redis_link *link = redis_link_new(
        &(struct redis_address){"127.0.0.1", ntohs(place.sin_port)}, NULL, &listener, NULL);
    RUN_UNTIL(redis_link_is_open(link));
    int is_prompt = 0;
    size = sizeof is_prompt;
    getsockopt(link->hiredis->c.fd, IPPROTO_TCP, TCP_NODELAY, &is_prompt, &size);
    redis_link_free(link);
    close(server);
    assert_true(is_prompt);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_command_does_not_wait_for_the_last_one_to_be_acknowledged),
    };
    return cmocka_run_group_tests(tests, unit_open_loop, unit_close_loop);
}
