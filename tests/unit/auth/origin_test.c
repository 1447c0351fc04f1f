#include "auth/origin.h"

#include "base/alloc.h"
#include "tests/unit/support/unit.h"

TEST(an_entry_allows_and_trusts_only_what_it_names)
{
    static const struct {
        const char *entry, *origin;
        bool allowed, trusted;
    } cases[] = {
        {"https://app.example", "https://app.example", true, true},
        {"HTTPS://App.Example:443", "https://app.example", true, true},
        {"https://app.example", "http://app.example", false, false},
        {"https://app.example", "https://app.example:8443", false, false},
        {"https://app.example", "https://app.example.other.example", false, false},
        {"http://app.example:*", "http://app.example:3000", true, true},
        {"https://*.app.example", "https://eu.app.example", true, true},
        {"https://*.app.example", "https://euapp.example", false, false},
        {"http://[::1]:80", "http://[::1]", true, true},
        {"https://app.example", "null", false, false},
        {"https://*", "https://other.example", true, false},
        {"http://*.*:3000", "http://other.example:3000", true, false},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct string_list list = {0};
        origin_list_add(&list, slice_of(cases[i].entry));
        struct slice origin = slice_of(cases[i].origin);
        if (origin_is_allowed(&list, origin) != cases[i].allowed ||
            origin_is_trusted(&list, origin, SLICE("push.example")) != cases[i].trusted)
            fail_msg("%s against %s", cases[i].origin, cases[i].entry);
        string_list_free(&list);
    }
}

TEST(with_no_list_all_are_allowed_and_only_the_own_host_name_is_trusted)
{
    const struct string_list none = {0};
    assert_true(origin_is_allowed(&none, SLICE("https://other.example")));
    assert_true(origin_is_trusted(&none, SLICE("http://a.example:3000"), SLICE("A.example:6001")));
    assert_true(origin_is_trusted(&none, SLICE("http://[::1]"), SLICE("[::1]:6001")));
    assert_false(origin_is_trusted(&none, SLICE("http://[::2]"), SLICE("[::1]")));
    assert_false(origin_is_trusted(&none, SLICE("https://b.a.example"), SLICE("a.example")));
    assert_false(origin_is_trusted(&none, SLICE("null"), SLICE("null")));
    assert_false(origin_is_trusted(&none, SLICE("https://"), SLICE_NONE));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_entry_allows_and_trusts_only_what_it_names),
        cmocka_unit_test(with_no_list_all_are_allowed_and_only_the_own_host_name_is_trusted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
