#include "base/http_client.h"

#include <stdlib.h>

#include "tests/unit/support/http_stub.h"
#include "tests/unit/support/unit.h"

static struct http_stub stub;
static struct http_client *client;
static struct buffer outcome;

static void record(void *context, const struct http_client_reply *reply)
{
    (void)context;
    buffer_add(&outcome, reply->error ? slice_of(reply->error) : reply->body);
}

static struct http_client_call *send_to(const char *url, const char *body, uint64_t timeout_ms)
{
    struct http_client_request request = {
        .url = url, .body = slice_of(body), .timeout_ms = timeout_ms, .max_reply_bytes = 8};
    return http_client_send(client, &request, record, NULL);
}

static void assert_outcome(const char *expected)
{
    RUN_UNTIL(outcome.len);
    assert_string_equal(buffer_text(&outcome), expected);
    outcome.len = 0;
}

static void exchange(const char *status, const char *body, const char *expected)
{
    send_to(stub.url, "question", 20000);
    assert_slice(http_stub_receive(&stub), "question");
    http_stub_answer(&stub, status, body);
    assert_outcome(expected);
}

TEST(reuses_its_connection_and_follows_no_redirect)
{
    exchange("200 OK", "12345678", "12345678");
    exchange("307 Elsewhere\r\nLocation: /other", "", "the status is 307");
    exchange("500 Broken", "text", "the status is 500");
    assert_int_equal(stub.connections, 1);
    exchange("200 OK", "123456789", "the reply is over 8 bytes");
}

TEST(a_cancelled_call_is_silent_and_makes_way_for_the_next)
{
    struct http_client_call *active = send_to(stub.url, "first", 20000);
    struct http_client_call *waiting = send_to(stub.url, "second", 20000);
    send_to(stub.url, NULL, 20000);
    assert_slice(http_stub_receive(&stub), "first");
    http_client_cancel(waiting);
    http_client_cancel(active);
    http_stub_receive(&stub);
    assert_true(slice_starts(buffer_slice(&stub.request), SLICE("GET / ")));
    http_stub_answer(&stub, "200 OK", "third");
    assert_outcome("third");
}

TEST(times_out_and_speaks_only_http)
{
    send_to(stub.url, NULL, 50);
    assert_outcome("Timeout was reached");
    send_to("file:///dev/null", NULL, 20000);
    assert_outcome("Unsupported protocol");
}

TEST(a_label_holds_no_credentials)
{
    char *label = http_url_label("https://user:secret@app.example:8443/hooks?key=secret");
    assert_string_equal(label, "https://app.example:8443/hooks");
    free(label);
    assert_null(http_url_label("app.example/hooks"));
    assert_null(http_url_label("ftp://app.example/"));
    assert_null(http_url_label("http://app example/"));
}

static int set_up(void **state)
{
    unit_open_loop(state);
    http_stub_open(&stub);
    client = http_client_new(1);
    return 0;
}

static int tear_down(void **state)
{
    http_client_free(client);
    http_stub_close(&stub);
    return unit_close_loop(state);
}

#define CLIENT_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLIENT_TEST(reuses_its_connection_and_follows_no_redirect),
        CLIENT_TEST(a_cancelled_call_is_silent_and_makes_way_for_the_next),
        CLIENT_TEST(times_out_and_speaks_only_http),
        cmocka_unit_test(a_label_holds_no_credentials),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
