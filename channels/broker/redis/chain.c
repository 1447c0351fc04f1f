#include "channels/broker/redis/chain.h"

#include "base/alloc.h"
#include "base/glob.h"
#include "channels/broker/redis/shards/slots.h"

static const uint64_t HOUR = UINT64_C(3600) * 1000 * 1000;

/* How long after a loss of data a heartbeat may be the first to notice it. */
static const uint64_t NOTICED_WITHIN = UINT64_C(10) * 1000 * 1000;

static uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

void redis_gaps_parse(struct redis_gaps *gaps, struct slice text)
{
    gaps->count = 0;
    while (text.len && gaps->count < REDIS_MAX_GAPS) {
        struct slice item = slice_split(&text, ',');
        uint64_t time, first, last;
        if (!slice_to_u64(slice_split(&item, ' '), &time) ||
            !slice_to_u64(slice_split(&item, ' '), &first) ||
            !slice_to_u64(slice_split(&item, ' '), &last))
            continue;
        struct redis_gap *gap = &gaps->items[gaps->count++];
        *gap = (struct redis_gap){time, (unsigned)first, (unsigned)last, ""};
        if (item.len && item.len < sizeof gap->glob)
            memcpy(gap->glob, item.data, item.len);
    }
}

static uint64_t latest_on(const struct redis_gaps *gaps, unsigned slot, struct slice channel,
                          uint64_t after, uint64_t until)
{
    uint64_t latest = 0;
    for (const struct redis_gap *gap = gaps->items; gap < gaps->items + gaps->count; gap++)
        if (gap->time > after && gap->time <= until && slot >= gap->first_slot &&
            slot <= gap->last_slot &&
            (!gap->glob[0] || !channel.data || glob_match(slice_of(gap->glob), channel)))
            latest = later(latest, gap->time);
    return latest;
}

static uint64_t latest_elsewhere(const struct redis_gaps *gaps, unsigned slot, struct slice channel,
                                 uint64_t after, uint64_t until)
{
    uint64_t latest = 0;
    list_for_each(link, &gaps->all->shards)
        if (link != &gaps->link)
            latest = later(latest, latest_on(container_of(link, struct redis_gaps, link), slot,
                                             channel, after, until));
    return latest;
}

bool redis_gaps_note_arrival(struct redis_gaps *gaps, unsigned slot)
{
    struct redis_all_gaps *all = gaps->all;
    if (!all->before_arrival)
        all->before_arrival = xcalloc(REDIS_SLOTS, sizeof *all->before_arrival);
    all->before_arrival[slot] = latest_elsewhere(gaps, slot, SLICE_NONE, 0, UINT64_MAX);
    return all->before_arrival[slot] != 0;
}

uint64_t redis_gap_between(const struct redis_gaps *gaps, unsigned slot, struct slice channel,
                           uint64_t after, uint64_t until)
{
    uint64_t told_at = latest_on(gaps, slot, channel, after, UINT64_MAX);
    uint64_t latest = told_at <= until ? told_at : latest_on(gaps, slot, channel, after, until);
    if (gaps->all->before_arrival)
        told_at = later(told_at, gaps->all->before_arrival[slot]);
    after = later(after, latest);
    until = told_at < until ? told_at : until;
    return after < until ? later(latest, latest_elsewhere(gaps, slot, channel, after, until))
                         : latest;
}

static uint64_t gap_between(const struct redis_chain *chain, uint64_t after, uint64_t until)
{
    return redis_gap_between(chain->gaps, chain->slot, chain->channel, after, until);
}

static bool is_gap(const struct redis_chain *chain, uint64_t position)
{
    return gap_between(chain, position - 1, position) != 0;
}

/* The latest gap between `after` and an entry. Redis may have rolled back several times before a
 * heartbeat noticed it once, so until then any of its starts may follow a loss. */
static uint64_t gap_before(const struct redis_chain *chain, uint64_t after,
                           const struct envelope *entry)
{
    uint64_t until = entry->message.position - 1, gap = gap_between(chain, after, until);
    return !gap && entry->follows_start && after < until && until < chain->gaps->lost_at ? until
                                                                                         : gap;
}

/* Whether `position` is a time id from a time since which nothing can have been stored and lost. */
static bool is_good_time_id(const struct redis_chain *chain, uint64_t position,
                            uint64_t quiet_since)
{
    return position >= later(chain->epoch, quiet_since) && position <= chain->now &&
           (position == chain->epoch || position % HOUR == 0 || is_gap(chain, position));
}

uint64_t redis_chain_head(const struct redis_chain *chain, uint64_t former)
{
    uint64_t head = chain->stored;
    if (!head)
        head = is_good_time_id(chain, former, chain->known_since)
                   ? former
                   : later(chain->epoch, chain->now - chain->now % HOUR);
    return later(head, gap_between(chain, 0, chain->now));
}

/* Whether a channel whose first event came at `time` may have had earlier ones, which Redis lost.
 */
static bool may_be_a_tail(const struct redis_chain *chain, uint64_t time)
{
    uint64_t lost_at = chain->has_unnoticed_loss ? chain->now : chain->gaps->lost_at;
    return lost_at && time + NOTICED_WITHIN >= lost_at && time <= lost_at + chain->max_age;
}

/* A flush begins a new epoch in each slot, but so does the first use of one. */
bool redis_chain_may_hide_loss(const struct redis_chain *chain, uint64_t since)
{
    return since == BROKER_START && chain->epoch + NOTICED_WITHIN >= chain->now;
}

/* Here and below, `next` is the first entry of a page, or NULL at the head. */
static bool is_at_start(const struct redis_chain *chain, const struct envelope *next)
{
    return next ? next->is_first : !chain->stored;
}

static uint64_t quiet_before(const struct redis_chain *chain, const struct envelope *next)
{
    return next ? next->quiet_since : chain->known_since;
}

/* Before a channel's first entry, recent time ids are good whatever became of older ones. */
static uint64_t lost_until(const struct redis_chain *chain, uint64_t start,
                           const struct envelope *next)
{
    uint64_t good_from = later(chain->epoch, quiet_before(chain, next));
    return is_at_start(chain, next) && good_from < start ? good_from : start;
}

/* Whether nothing was stored between `since` and `next`. */
static bool leads_to(const struct redis_chain *chain, uint64_t since, const struct envelope *next)
{
    if (since == BROKER_START)
        return is_at_start(chain, next) &&
               !may_be_a_tail(chain, next ? next->message.position : chain->now);
    if (next && (next->is_first || next->follows_start) && since == next->message.position - 1)
        return true;
    if (is_at_start(chain, next))
        return is_good_time_id(chain, since, quiet_before(chain, next));
    uint64_t before = next ? next->message.previous : chain->stored;
    return since == before || (since > before && is_gap(chain, since));
}

static void append(struct buffer *storage, struct broker_page *page, struct broker_message message)
{
    buffer_add(storage, (struct slice){(const char *)&message, sizeof message});
    page->messages = (const void *)storage->data;
    page->count++;
}

static void append_break(const struct redis_chain *chain, struct buffer *storage,
                         struct broker_page *page, uint64_t *end, uint64_t position)
{
    append(storage, page,
           (struct broker_message){.origin = BROKER_BREAK,
                                   .position = position,
                                   .previous = *end,
                                   .is_rollback = chain->gaps->are_rollbacks});
    *end = position;
}

bool redis_chain_history_page(const struct redis_chain *chain, const struct broker_query *query,
                              struct slice entries, struct buffer *storage,
                              struct broker_page *page)
{
    struct envelope next;
    bool has_next = envelope_take(&entries, &next);
    bool is_whole = query->since && leads_to(chain, query->since, has_next ? &next : NULL);
    uint64_t end = query->since;
    if (!is_whole || query->since == BROKER_START) {
        end = page->head;
        if (has_next) {
            end = next.is_first ? next.message.position - 1 : next.message.previous;
            end = later(end, gap_before(chain, end, &next));
        }
    }
    page->start = is_whole ? query->since : end;
    page->lost_until = lost_until(chain, page->start, has_next ? &next : NULL);

    for (; has_next; has_next = envelope_take(&entries, &next)) {
        uint64_t gap = gap_before(chain, end, &next);
        if (gap)
            append_break(chain, storage, page, &end, gap);
        next.message.previous = end;
        append(storage, page, next.message);
        end = next.message.position;
    }
    if (end >= chain->stored && gap_between(chain, end, page->head))
        append_break(chain, storage, page, &end, page->head);
    if (page->count > query->limit)
        page->count = query->limit;
    return !entries.len;
}

bool redis_chain_state_page(const struct redis_chain *chain, struct slice entries,
                            struct buffer *storage, struct broker_page *page)
{
    uint64_t kept_since = later(chain->known_since, chain->epoch);
    page->later_head = chain->stored ? 0 : redis_chain_head(chain, 0);
    page->kept_since = chain->gaps->are_rollbacks ? 0 : kept_since;
    page->start = later(kept_since, gap_between(chain, 0, page->head));
    if (page->start > page->head)
        page->start = page->head;
    for (struct envelope entry; envelope_take(&entries, &entry);) {
        entry.message.previous = 0;
        append(storage, page, entry.message);
    }
    return !entries.len;
}
