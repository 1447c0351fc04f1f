/* base/table.h: an intrusive hash table keyed by bytes, in insertion order. Its hash is keyed, so
 * clients may choose the names. It owns neither entries nor keys; zeroed, it is empty, and once
 * emptied it holds no memory. */
#ifndef CRIER_BASE_TABLE_H
#define CRIER_BASE_TABLE_H

#include "base/slice.h"

unsigned table_hash(const void *key, size_t len);
#define HASH_FUNCTION(key, len, hash) ((hash) = table_hash(key, len))
#include <uthash.h>

struct table_entry {
    UT_hash_handle hh;
};

struct table {
    struct table_entry *first;
};

/* The body may remove `entry`, but no other. */
#define table_for_each(entry, table)                                                               \
    for (struct table_entry * (entry) = (table)->first, *entry##_next = table_next(entry);         \
         (entry); (entry) = entry##_next, entry##_next = table_next(entry))

/* `key` must be new to the table, and its bytes must last until the entry is removed. */
void table_add(struct table *table, struct table_entry *entry, struct slice key);
void table_remove(struct table *table, struct table_entry *entry);
struct table_entry *table_find(const struct table *table, struct slice key);

static inline size_t table_count(const struct table *table)
{
    return table->first ? table->first->hh.tbl->num_items : 0;
}

static inline struct table_entry *table_next(const struct table_entry *entry)
{
    return entry ? entry->hh.next : NULL;
}

static inline struct slice table_key(const struct table_entry *entry)
{
    return (struct slice){entry->hh.key, entry->hh.keylen};
}

/* Has an entry that is in no table hold its key, as it goes on doing after table_remove(). */
static inline void table_set_key(struct table_entry *entry, struct slice key)
{
    entry->hh.key = key.data;
    entry->hh.keylen = (unsigned)key.len;
}

#endif
