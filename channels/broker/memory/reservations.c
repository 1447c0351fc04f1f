#include "channels/broker/memory/reservations.h"

#include "base/timer.h"

struct reservation {
    struct table_entry entry;
    struct timer expiry;
    struct reservations *set;
    size_t holder_len;
    char text[]; /* the name, then the holder */
};

static size_t size_for(size_t name_len, size_t holder_len)
{
    return sizeof(struct reservation) + name_len + holder_len;
}

static void release(struct reservations *set, struct table_entry *entry)
{
    struct reservation *reservation = container_of(entry, struct reservation, entry);
    set->bytes -= size_for(table_key(entry).len, reservation->holder_len);
    table_remove(&set->names, entry);
    timer_stop(&reservation->expiry);
    free(reservation);
}

static void expire(struct timer *timer)
{
    struct reservation *reservation = container_of(timer, struct reservation, expiry);
    release(reservation->set, &reservation->entry);
}

struct slice reservations_holder(const struct reservations *set, struct slice name)
{
    struct table_entry *entry = table_find(&set->names, name);
    if (!entry)
        return SLICE_NONE;
    const struct reservation *reservation = container_of(entry, struct reservation, entry);
    return (struct slice){reservation->text + name.len, reservation->holder_len};
}

void reservations_set(struct reservations *set, struct slice name, struct slice holder,
                      uint64_t ttl_ms)
{
    struct table_entry *earlier = table_find(&set->names, name);
    if (earlier)
        release(set, earlier);
    if (!ttl_ms)
        return;
    size_t size = size_for(name.len, holder.len);
    struct reservation *reservation = xcalloc(1, size);
    reservation->set = set;
    reservation->holder_len = holder.len;
    memcpy(reservation->text, name.data, name.len);
    if (holder.len)
        memcpy(reservation->text + name.len, holder.data, holder.len);
    table_add(&set->names, &reservation->entry, (struct slice){reservation->text, name.len});
    timer_start(&reservation->expiry, ttl_ms, expire);
    set->bytes += size;
}

void reservations_shrink(struct reservations *set, size_t max_bytes)
{
    while (set->bytes > max_bytes)
        release(set, set->names.first);
}
