#include "server/irc/line.h"

#include "base/alloc.h"
#include "base/utf8.h"
#include "tests/unit/support/unit.h"

/* The command and the parameters, with a bar between them. */
static void assert_parses(const char *line, const char *expected)
{
    struct irc_message message;
    assert_int_equal(irc_parse(slice_of(line), &message), IRC_PARSED);
    struct buffer parts = {0};
    buffer_add(&parts, message.command);
    for (size_t i = 0; i < message.count; i++)
        buffer_printf(&parts, "|%.*s", SLICE_ARGS(message.params[i]));
    assert_slice(buffer_slice(&parts), expected);
    buffer_free(&parts);
}

TEST(a_line_has_a_command_and_up_to_fifteen_parameters)
{
    assert_parses("QUIT", "QUIT");
    assert_parses("PRIVMSG #a :one :two ", "PRIVMSG|#a|one :two ");
    assert_parses("  MODE   #a  +k  a:b  ", "MODE|#a|+k|a:b");
    assert_parses("TOPIC #a :", "TOPIC|#a|");
    assert_parses("@a=1;b :nick!user@host PING ::", "PING|:");
    assert_parses("X 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16",
                  "X|1|2|3|4|5|6|7|8|9|10|11|12|13|14|15 16");
}

TEST(a_bad_line_gets_its_verdict)
{
    struct irc_message message;
    assert_int_equal(irc_parse(SLICE("   "), &message), IRC_NO_COMMAND);
    assert_int_equal(irc_parse(SLICE("@tag"), &message), IRC_NO_COMMAND);
    assert_int_equal(irc_parse(SLICE("@tag :source "), &message), IRC_NO_COMMAND);
    assert_int_equal(irc_parse(SLICE("PING a\0b"), &message), IRC_NOT_TEXT);
    assert_int_equal(irc_parse(SLICE("PING \xc3"), &message), IRC_NOT_TEXT);

    struct buffer line = {0};
    buffer_printf(&line, "@%0*d %0*d", IRC_TAGS_BYTES - 2, 0, IRC_LINE_BYTES, 0);
    assert_int_equal(irc_parse(buffer_slice(&line), &message), IRC_PARSED);
    buffer_add_char(&line, '0');
    assert_int_equal(irc_parse(buffer_slice(&line), &message), IRC_TOO_LONG);
    line.len = 0;
    buffer_printf(&line, "@%0*d PING", IRC_TAGS_BYTES - 1, 0);
    assert_int_equal(irc_parse(buffer_slice(&line), &message), IRC_TOO_LONG);
    buffer_free(&line);
}

TEST(lines_are_the_same_however_the_stream_is_cut)
{
    struct buffer stream = {0};
    buffer_printf(&stream, "\r\none\r\ntwo\nthree\r%0*d\r\n\n\nfour\r\nunfinished", 20000, 0);
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        struct irc_reader reader = {0};
        struct buffer lines = {0};
        for (struct slice rest = buffer_slice(&stream), line; rest.len;) {
            size_t len = 1 + seeded_below(&seed, round % 2 ? 8 : 30000);
            struct slice bytes = {rest.data, len < rest.len ? len : rest.len};
            rest = slice_skip(rest, bytes.len);
            while (irc_read(&reader, &bytes, &line)) {
                bool is_long = irc_parse(line, &(struct irc_message){0}) == IRC_TOO_LONG;
                buffer_add(&lines, is_long ? SLICE("long") : line);
                buffer_add_char(&lines, '|');
            }
            assert_true(reader.partial.len <= IRC_TAGS_BYTES + IRC_LINE_BYTES + 1);
        }
        assert_slice(buffer_slice(&lines), "one|two|three|long|four|");
        buffer_free(&lines);
        buffer_free(&reader.partial);
    }
    buffer_free(&stream);
}

TEST(text_is_cut_at_line_breaks_and_after_spaces)
{
    struct slice text = SLICE("\none two three\r\n\r\nfour");
    assert_slice(irc_take_piece(&text, 10, true), "one two ");
    assert_slice(irc_take_piece(&text, 10, true), "three");
    assert_slice(irc_take_piece(&text, 10, true), "four");
    assert_slice(irc_take_piece(&text, 10, true), "");
}

TEST(pieces_fit_are_whole_characters_and_lose_only_line_breaks)
{
    static const char *const parts[] = {"a", "word", " ", "é", "€", "😀", "\n", "\r\n"};
    uint64_t seed = 2;
    for (int round = 0; round < 2000; round++) {
        bool by_lines = round % 2;
        struct buffer text = {0}, expected = {0}, joined = {0};
        for (uint32_t count = seeded_below(&seed, 200); count; count--) {
            const char *part = parts[seeded_below(&seed, ARRAY_LEN(parts))];
            buffer_add_text(&text, part);
            if (!by_lines || !strchr(part, '\n'))
                buffer_add_text(&expected, part);
        }
        size_t room = 4 + seeded_below(&seed, 100);
        struct slice rest = buffer_slice(&text), piece;
        while ((piece = irc_take_piece(&rest, room, by_lines)).len) {
            assert_true(piece.len <= room && utf8_valid(piece));
            buffer_add(&joined, piece);
        }
        assert_slice(buffer_slice(&joined), buffer_text(&expected));
        buffer_free(&text);
        buffer_free(&expected);
        buffer_free(&joined);
    }
}

TEST(what_is_stored_or_echoed_cannot_leave_its_place)
{
    char field[9];
    IRC_STORE(field, SLICE("a\r\n\0\1b€"));
    assert_string_equal(field, "a    b");
    assert_slice(irc_word(SLICE("one two")), "one");
    assert_slice(irc_word(SLICE(":one")), "*");
    assert_slice(irc_word(SLICE_NONE), "*");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_has_a_command_and_up_to_fifteen_parameters),
        cmocka_unit_test(a_bad_line_gets_its_verdict),
        cmocka_unit_test(lines_are_the_same_however_the_stream_is_cut),
        cmocka_unit_test(text_is_cut_at_line_breaks_and_after_spaces),
        cmocka_unit_test(pieces_fit_are_whole_characters_and_lose_only_line_breaks),
        cmocka_unit_test(what_is_stored_or_echoed_cannot_leave_its_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
