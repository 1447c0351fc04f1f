/* base/list.h: an intrusive, circular, doubly linked list. It owns nothing.
 * A head needs list_init(); a zeroed link is one that is in no list. */
#ifndef CRIER_BASE_LIST_H
#define CRIER_BASE_LIST_H

#include <stdbool.h>

#include "base/alloc.h"

struct list {
    struct list *next, *prev;
};

#define LIST_INITIALIZER(head)                                                                     \
    {                                                                                              \
        &(head), &(head)                                                                           \
    }

/* The body may remove `link`, but no other element. */
#define list_for_each(link, head)                                                                  \
    for (struct list * (link) = (head)->next, *link##_next = (link)->next; (link) != (head);       \
         (link) = link##_next, link##_next = (link)->next)

static inline void list_init(struct list *head)
{
    head->next = head->prev = head;
}

static inline bool list_empty(const struct list *head)
{
    return head->next == head;
}

static inline bool list_linked(const struct list *link)
{
    return link->next != NULL;
}

static inline void list_append(struct list *head, struct list *link)
{
    link->next = head;
    link->prev = head->prev;
    head->prev->next = link;
    head->prev = link;
}

/* Does nothing to a link that is in no list. */
static inline void list_remove(struct list *link)
{
    if (link->next) {
        link->next->prev = link->prev;
        link->prev->next = link->next;
        link->next = link->prev = NULL;
    }
}

/* Removes and returns the first link, or NULL. */
static inline struct list *list_pop(struct list *head)
{
    struct list *link = head->next;
    if (link == head)
        return NULL;
    head->next = link->next;
    link->next->prev = head;
    link->next = link->prev = NULL;
    return link;
}

/* Moves every element of `from` to the end of `to`. */
static inline void list_splice(struct list *to, struct list *from)
{
    if (!list_empty(from)) {
        from->next->prev = to->prev;
        to->prev->next = from->next;
        from->prev->next = to;
        to->prev = from->prev;
        list_init(from);
    }
}

#endif
