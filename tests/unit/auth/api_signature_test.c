#include "auth/api_signature.h"

#include "base/alloc.h"
#include "tests/unit/auth/test_app.h"
#include "tests/unit/support/unit.h"

static struct error error;

static void assert_refused(const struct access *access, const struct api_signed_request *request,
                           const char *cause)
{
    assert_false(api_signature_check(access, request, &error));
    assert_non_null(strstr(error.text, cause));
}

TEST(a_signature_covers_the_method_path_query_and_body)
{
    struct api_parameter parameters[8] = {{SLICE("zone"), SLICE("a")}};
    struct api_signed_request request = {.method = SLICE("POST"),
                                         .path = SLICE("/apps/3/events"),
                                         .parameters = parameters,
                                         .parameter_count = 1,
                                         .body = SLICE("{}")};
    struct buffer query = {0};
    api_signature_make(TEST_KEY, TEST_SECRET, &request, &query);
    request.parameter_count = 0;
    for (struct slice rest = buffer_slice(&query); rest.data;) {
        struct api_parameter *next = &parameters[request.parameter_count++];
        next->value = slice_split(&rest, '&');
        next->name = slice_split(&next->value, '=');
    }
    assert_true(api_signature_check(*state, &request, &error));

    struct api_signed_request changed = request;
    changed.body = SLICE("[]");
    assert_refused(*state, &changed, "body_md5");
    changed.body = SLICE_NONE;
    assert_refused(*state, &changed, "body_md5");
    changed = request;
    changed.path = SLICE("/apps/3/batch_events");
    assert_refused(*state, &changed, "auth_signature");
    changed = request;
    changed.method = SLICE("GET");
    assert_refused(*state, &changed, "auth_signature");
    parameters[0].value = SLICE("b");
    assert_refused(*state, &request, "auth_signature");
    assert_slice(parameters[2].name, "auth_timestamp");
    parameters[2].value = SLICE("1353088179");
    assert_refused(*state, &request, "600 seconds");
    buffer_free(&query);
}

TEST(a_query_is_escaped)
{
    struct api_signed_request request = {
        .parameters = &(struct api_parameter){SLICE("info"), SLICE("a,b&c")}, .parameter_count = 1};
    struct buffer query = {0};
    api_signature_make(TEST_KEY, TEST_SECRET, &request, &query);
    assert_true(slice_starts(buffer_slice(&query), SLICE("info=a%2Cb%26c&auth_key=")));
    buffer_free(&query);
}

TEST(the_secret_may_stand_in_for_a_signature)
{
    struct api_signed_request request = {.authorization = SLICE("bearer  " TEST_SECRET)};
    assert_true(api_signature_check(*state, &request, &error));
    const char *const wrong[] = {NULL, "Bearer", "Bearer ", "Basic " TEST_SECRET,
                                 "Bearer " TEST_SECRET "0"};
    for (size_t i = 0; i < ARRAY_LEN(wrong); i++) {
        request.authorization = slice_of(wrong[i]);
        assert_refused(*state, &request, "Bearer");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        APP_TEST(a_signature_covers_the_method_path_query_and_body),
        APP_TEST(a_query_is_escaped),
        APP_TEST(the_secret_may_stand_in_for_a_signature),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
