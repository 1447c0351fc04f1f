#include "server/transport/relay_letter.h"

#include "base/alloc.h"

void letter_add(struct buffer *out, const struct letter *letter)
{
    const struct visit_request *request = &letter->request;
    uint64_t numbers[] = {letter->visit_id, letter->outcome, request->kind, request->number,
                          request->amount};
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        buffer_add_u64(out, numbers[i]);
        buffer_add_char(out, ' ');
    }
    buffer_add(out, letter->reply_to);
    buffer_add_char(out, ' ');
    buffer_add(out, request->key);
    buffer_add_char(out, '\n');
    buffer_add(out, request->body);
}

bool letter_parse(struct letter *letter, struct slice text)
{
    struct visit_request *request = &letter->request;
    struct slice line = slice_split(&text, '\n');
    uint64_t outcome = 0, kind = 0;
    uint64_t *numbers[] = {&letter->visit_id, &outcome, &kind, &request->number, &request->amount};
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        if (!slice_to_u64(slice_split(&line, ' '), numbers[i]))
            return false;
    if (!text.data || outcome > VISIT_FAILED || kind > VISIT_XHR_READ)
        return false;
    letter->outcome = (enum visit_outcome)outcome;
    request->kind = (enum visit_kind)kind;
    letter->reply_to = slice_split(&line, ' ');
    request->key = slice_split(&line, ' ');
    request->body = text;
    return true;
}
