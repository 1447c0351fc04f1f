#include "auth/identity.h"

#include "base/alloc.h"
#include "base/rawjson.h"

struct identity *identity_new(void)
{
    return xcalloc(1, sizeof(struct identity));
}

void identity_store(struct slice *field, struct slice text)
{
    char *copy = text.data ? slice_dup(text) : NULL;
    free((char *)field->data);
    *field = (struct slice){copy, text.len};
}

struct slice user_id_from_json(struct slice value, struct buffer *storage)
{
    struct slice id = rawjson_is_number(value) ? value : rawjson_string(value, storage);
    return id.len ? id : SLICE_NONE;
}

bool identity_set_user(struct identity *identity, struct slice id, struct slice info)
{
    struct buffer storage = {0};
    id = user_id_from_json(id, &storage);
    if (id.len) {
        if (info.len || !slice_equal(id, identity->user_id))
            identity_store(&identity->user_info, info);
        identity_store(&identity->user_id, id);
    }
    buffer_free(&storage);
    return id.len != 0;
}

struct slice identity_user_id(const struct identity *identity)
{
    return identity ? identity->user_id : SLICE_NONE;
}

struct slice identity_user_info(const struct identity *identity)
{
    return identity ? identity->user_info : SLICE_NONE;
}

uint64_t identity_expiry_ms(const struct identity *identity)
{
    return identity ? identity->expiry_ms : 0;
}

void identity_free(struct identity *identity)
{
    if (identity) {
        identity_store(&identity->user_id, SLICE_NONE);
        identity_store(&identity->user_info, SLICE_NONE);
        identity_store(&identity->handshake, SLICE_NONE);
        string_list_free(&identity->channels);
        free(identity);
    }
}
