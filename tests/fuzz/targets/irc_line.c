/* IRC's lines: a stream that arrives in pieces, and text that is cut to fit. */
#include "base/utf8.h"
#include "server/irc/line.h"
#include "tests/fuzz/fuzz.h"

static void check_line(struct slice line)
{
    require(line.len && !memchr(line.data, '\r', line.len) && !memchr(line.data, '\n', line.len));
    struct irc_message message;
    if (irc_parse(line, &message) != IRC_PARSED)
        return;
    require(message.command.len && utf8_valid(message.command) && message.count <= IRC_MAX_PARAMS);
    for (size_t i = 0; i < message.count; i++) {
        struct slice word = irc_word(message.params[i]);
        require(word.len && utf8_valid(word) && !memchr(word.data, ' ', word.len));
    }
}

/* Appends each line to `lines`. */
static void read_in_pieces(struct slice stream, size_t piece_bytes, struct buffer *lines)
{
    struct irc_reader reader = {0};
    while (stream.len) {
        struct slice piece = {stream.data, stream.len < piece_bytes ? stream.len : piece_bytes};
        stream = slice_skip(stream, piece.len);
        for (struct slice line; irc_read(&reader, &piece, &line);) {
            check_line(line);
            buffer_add(lines, line);
            buffer_add_char(lines, '\n');
        }
    }
    buffer_free(&reader.partial);
}

static void check_cutting(struct slice text, size_t room, bool by_lines)
{
    size_t left = text.len;
    for (struct slice piece; (piece = irc_take_piece(&text, room, by_lines)).len; left -= piece.len)
        require(piece.len <= room && utf8_valid(piece));
    require(!text.len && (by_lines || !left));
}

void fuzz_irc_line(struct slice input)
{
    size_t size = 4 + input.len % 61;
    struct buffer at_once = {0}, in_pieces = {0};
    read_in_pieces(input, SIZE_MAX, &at_once);
    read_in_pieces(input, size, &in_pieces);
    require(slice_equal(buffer_slice(&at_once), buffer_slice(&in_pieces)));
    buffer_free(&in_pieces);
    buffer_free(&at_once);
    if (utf8_valid(input)) {
        check_cutting(input, size, true);
        check_cutting(input, size, false);
    }
}
