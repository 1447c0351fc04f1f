/* Slices, globs, UTF-8, base64url and the log's escaping. */
#include "tests/unit/support/unit.h"

#include <fnmatch.h>

#include <jansson.h>

#include "base/alloc.h"
#include "base/crypto.h"
#include "base/glob.h"
#include "base/log.h"
#include "base/utf8.h"

static struct slice random_text(struct buffer *text, uint64_t *seed, const char *alphabet)
{
    text->len = 0;
    for (uint32_t count = seeded_below(seed, 12); count; count--)
        buffer_add_char(text, alphabet[seeded_below(seed, (uint32_t)strlen(alphabet))]);
    return (struct slice){buffer_text(text), text->len};
}

TEST(globs_agree_with_fnmatch)
{
    uint64_t seed = 1;
    struct buffer pattern = {0}, text = {0};
    for (int round = 0; round < 50000; round++) {
        bool matches =
            glob_match(random_text(&pattern, &seed, "ab**"), random_text(&text, &seed, "aab"));
        if (matches != (fnmatch(pattern.data, text.data, 0) == 0))
            fail_msg("they disagree on %s and %s", pattern.data, text.data);
    }
    assert_false(glob_match(SLICE("a?[b]"), SLICE("axb")));
    buffer_free(&pattern);
    buffer_free(&text);
}

TEST(utf8_agrees_with_jansson_and_is_cut_between_characters)
{
    uint64_t seed = 2;
    struct buffer storage = {0};
    for (int round = 0; round < 100000; round++) {
        struct slice text = random_text(
            &storage, &seed, "aaaaaa\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xe0\xed\xf0\xf4\xf5");
        json_t *string = json_stringn(text.data, text.len);
        assert_int_equal(utf8_valid(text), string != NULL);
        size_t limit = seeded_below(&seed, 12);
        struct slice start = utf8_truncate(text, limit);
        assert_true(start.len <= limit);
        if (string)
            assert_true(utf8_valid(start) && (start.len == text.len || start.len + 4 > limit));
        json_decref(string);
    }
    buffer_free(&storage);
}

TEST(base64url_round_trips_and_refuses_other_alphabets)
{
    uint64_t seed = 3;
    struct buffer storage = {0}, encoded = {0}, decoded = {0};
    for (int round = 0; round < 2000; round++) {
        struct slice bytes = random_text(&storage, &seed, "\x01\xfb\xff\xfe a");
        encoded.len = decoded.len = 0;
        base64url_encode(&encoded, bytes.data, bytes.len);
        assert_true(base64url_decode(&decoded, buffer_slice(&encoded)));
        assert_true(slice_equal(buffer_slice(&decoded), bytes));
    }
    const char *const refused[] = {"a", "ab==", "a+b/", "ab c"};
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        assert_false(base64url_decode(&decoded, slice_of(refused[i])));
    buffer_free(&storage);
    buffer_free(&encoded);
    buffer_free(&decoded);
}

TEST(numbers_are_digits_that_fit)
{
    uint64_t value = 0;
    assert_true(slice_to_u64(SLICE("18446744073709551615"), &value));
    assert_true(value == UINT64_MAX);
    const char *const refused[] = {"", "18446744073709551616", "-1", "+1", " 1", "1.0"};
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        assert_false(slice_to_u64(slice_of(refused[i]), &value));
}

TEST(a_log_line_holds_no_control_character)
{
    struct buffer line = {0};
    log_add_printable(&line, SLICE("\xc3\xa9\r\n\x1b[0m\xff\xc2\x9b"));
    assert_slice(buffer_slice(&line), "\xc3\xa9\\x0d\\x0a\\x1b[0m\\xff\\xc2\\x9b");
    buffer_free(&line);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(globs_agree_with_fnmatch),
        cmocka_unit_test(utf8_agrees_with_jansson_and_is_cut_between_characters),
        cmocka_unit_test(base64url_round_trips_and_refuses_other_alphabets),
        cmocka_unit_test(numbers_are_digits_that_fit),
        cmocka_unit_test(a_log_line_holds_no_control_character),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
