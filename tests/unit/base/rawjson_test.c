#include "tests/unit/support/unit.h"

#include <jansson.h>

#include "base/alloc.h"
#include "base/rawjson.h"
#include "base/utf8.h"

TEST(picks_members_as_their_own_text)
{
    struct slice price, big, missing;
    assert_true(rawjson_pick(
        SLICE(" {\"price\":1, \"b\\u0069g\" : [123456789012345678901234567890, "
              "{}],\"price\":19.990} "),
        (struct rawjson_field[]){{"price", &price}, {"big", &big}, {"missing", &missing}, {0}}));
    assert_slice(price, "19.990");
    assert_slice(big, "[123456789012345678901234567890, {}]");
    assert_null(missing.data);
}

TEST(a_broken_object_yields_no_member)
{
    const char *const texts[] = {"",   "{",          "{\"a\":1,}", "{\"a\":1}x",
                                 "[]", "{\"a\":01}", "{\"a\" 1}"};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        assert_null(rawjson_member(slice_of(texts[i]), "a").data);
}

TEST(steps_through_an_array)
{
    struct slice rest = SLICE("[ 1 , \"a,]\",[2,3] ]"), item;
    const char *const items[] = {"1", "\"a,]\"", "[2,3]"};
    for (size_t i = 0; i < ARRAY_LEN(items); i++) {
        assert_true(rawjson_next_item(&rest, &item));
        assert_slice(item, items[i]);
    }
    assert_false(rawjson_next_item(&rest, &item));
    rest = SLICE("[ ]");
    assert_false(rawjson_next_item(&rest, &item));
}

TEST(depth_costs_no_stack)
{
    enum {
        DEPTH = 200000
    };
    struct buffer text = {0};
    for (int i = 0; i < 2 * DEPTH; i++)
        buffer_add_char(&text, i < DEPTH ? '[' : ']');
    assert_int_equal(rawjson_parse(buffer_slice(&text)).len, text.len);
    text.len--;
    assert_null(rawjson_parse(buffer_slice(&text)).data);
    buffer_free(&text);
}

TEST(what_is_not_unicode_becomes_the_replacement_character)
{
    struct buffer out = {0};
    assert_slice(rawjson_text(SLICE("\"\\ud83d\\ude00\\ud83d\\n\\ude00\""), &out),
                 "\xf0\x9f\x98\x80\xef\xbf\xbd\n\xef\xbf\xbd");
    out.len = 0;
    rawjson_quote(&out, SLICE("a\xff\xc3\xa9"));
    assert_slice(buffer_slice(&out), "\"a\\ufffd\xc3\xa9\"");
    buffer_free(&out);
}

TEST(accepts_exactly_what_jansson_does)
{
    static const char *const parts[] = {
        "{", "}",  "[", "]", ",", ":",    "\"k\":", "\"s\"", "\"", "\\",      "\\n", " ",  "\n",
        "0", "12", "-", ".", "e", "true", "nu",     "ll",    "+",  "\\u00e9", "{}",  "[]", "false"};
    uint64_t seed = 1;
    struct buffer text = {0};
    size_t accepted = 0;
    for (int round = 0; round < 100000; round++) {
        text.len = 0;
        for (uint32_t count = 1 + seeded_below(&seed, 7); count; count--)
            buffer_add_text(&text, parts[seeded_below(&seed, ARRAY_LEN(parts))]);
        json_error_t error;
        json_t *tree = json_loadb(text.data, text.len, JSON_DECODE_ANY, &error);
        bool is_valid = rawjson_parse(buffer_slice(&text)).data != NULL;
        if (is_valid != (tree != NULL) &&
            (tree || json_error_code(&error) != json_error_numeric_overflow))
            fail_msg("they disagree on %s", buffer_text(&text));
        accepted += is_valid;
        json_decref(tree);
    }
    assert_true(accepted > 1000);
    buffer_free(&text);
}

TEST(quoted_text_reads_back_the_same_here_and_in_jansson)
{
    static const uint32_t ranges[] = {0x30, 0x80, 0x80, 0x80, 0x800, 0x110000};
    uint64_t seed = 2;
    struct buffer text = {0}, quoted = {0}, storage = {0};
    for (int round = 0; round < 10000; round++) {
        text.len = quoted.len = 0;
        for (uint32_t count = seeded_below(&seed, 40); count; count--) {
            uint32_t character =
                seeded_below(&seed, ranges[seeded_below(&seed, ARRAY_LEN(ranges))]);
            utf8_encode(&text, character >= 0xd800 && character <= 0xdfff ? 'x' : character);
        }
        (round % 2 ? rawjson_quote : rawjson_quote_ascii)(&quoted, buffer_slice(&text));
        if (round % 2 == 0)
            assert_int_equal(utf8_count(buffer_slice(&quoted)), quoted.len);

        struct slice own = rawjson_string(rawjson_parse(buffer_slice(&quoted)), &storage);
        assert_true(own.data && slice_equal(own, buffer_slice(&text)));
        json_t *string =
            json_loadb(quoted.data, quoted.len, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        assert_non_null(string);
        assert_true(
            slice_equal((struct slice){json_string_value(string), json_string_length(string)},
                        buffer_slice(&text)));
        json_decref(string);
    }
    buffer_free(&text);
    buffer_free(&quoted);
    buffer_free(&storage);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(picks_members_as_their_own_text),
        cmocka_unit_test(a_broken_object_yields_no_member),
        cmocka_unit_test(steps_through_an_array),
        cmocka_unit_test(depth_costs_no_stack),
        cmocka_unit_test(what_is_not_unicode_becomes_the_replacement_character),
        cmocka_unit_test(accepts_exactly_what_jansson_does),
        cmocka_unit_test(quoted_text_reads_back_the_same_here_and_in_jansson),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
