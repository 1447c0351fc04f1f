/* The letters in which workers relay HTTP requests. */
#include "server/transport/relay_letter.h"
#include "tests/fuzz/fuzz.h"

void fuzz_letter(struct slice input)
{
    struct letter letter, again;
    if (!letter_parse(&letter, input))
        return;
    struct buffer text = {0};
    letter_add(&text, &letter);
    require(letter_parse(&again, buffer_slice(&text)));
    require(again.visit_id == letter.visit_id && again.outcome == letter.outcome);
    require(slice_equal(again.reply_to, letter.reply_to));
    const struct visit_request *a = &letter.request, *b = &again.request;
    require(a->kind == b->kind && a->number == b->number && a->amount == b->amount);
    require(slice_equal(a->key, b->key) && slice_equal(a->body, b->body));
    buffer_free(&text);
}
