/* JSON as slices, held against jansson. */
#include <jansson.h>

#include "base/rawjson.h"
#include "base/utf8.h"
#include "tests/fuzz/fuzz.h"

static json_t *load(struct slice text, json_error_t *problem)
{
    return json_loadb(text.data, text.len, JSON_DECODE_ANY | JSON_ALLOW_NUL, problem);
}

static struct slice string_of(const json_t *string)
{
    return (struct slice){json_string_value(string), json_string_length(string)};
}

static void require_same(struct slice value, const json_t *expected)
{
    json_t *actual = load(value, NULL);
    require(json_equal(actual, expected));
    json_decref(actual);
}

static void compare(struct slice value, json_t *tree)
{
    struct buffer storage = {0};
    if (json_is_string(tree))
        require(slice_equal(rawjson_string(value, &storage), string_of(tree)));
    buffer_free(&storage);

    size_t count = 0;
    for (struct slice rest = value, item; json_is_array(tree) && rawjson_next_item(&rest, &item);)
        require_same(item, json_array_get(tree, count++));
    require(count == json_array_size(tree));

    if (json_object_get(tree, "event"))
        require_same(rawjson_member(value, "event"), json_object_get(tree, "event"));
    else
        require(!rawjson_member(value, "event").data);
}

static void check_quoting(struct slice text, void (*quote)(struct buffer *, struct slice))
{
    struct buffer quoted = {0};
    quote(&quoted, text);
    json_t *string = load(buffer_slice(&quoted), NULL);
    require(json_is_string(string));
    require(slice_equal(string_of(string), text) == utf8_valid(text));
    json_decref(string);
    buffer_free(&quoted);
}

/* jansson also refuses huge numbers, lone surrogates and a NUL in a key. */
static bool is_beyond_jansson(const json_error_t *problem)
{
    return json_error_code(problem) == json_error_numeric_overflow ||
           json_error_code(problem) == json_error_null_byte_in_key ||
           json_error_code(problem) == json_error_stack_overflow ||
           strstr(problem->text, "invalid Unicode");
}

void fuzz_rawjson(struct slice input)
{
    check_quoting(input, rawjson_quote);
    check_quoting(input, rawjson_quote_ascii);

    struct slice value = rawjson_parse(input);
    struct buffer storage = {0};
    struct slice text = rawjson_text(value, &storage);
    require(!utf8_valid(input) || utf8_valid(text));
    buffer_free(&storage);

    /* jansson passes over a NUL after a number or a word. */
    if (!utf8_valid(input) || memchr(input.data, 0, input.len))
        return;
    json_error_t problem;
    json_t *tree = load(input, &problem);
    if (tree) {
        require(value.data);
        compare(value, tree);
    } else {
        require(!value.data || is_beyond_jansson(&problem));
    }
    json_decref(tree);
}
