#include "channels/broker/redis/app_shard.h"

#include "base/log.h"
#include "channels/broker/redis/heartbeat.h"

enum {
    WAIT_FOR_ALL_SHARDS_MS = 3000
};

static struct app_shard *shard_of(struct list *link)
{
    return container_of(link, struct app_shard, link);
}

static struct app_shard *find(const struct redis_app_shards *all, const struct redis_shard *shard)
{
    list_for_each(link, &all->shards)
        if (shard_of(link)->view.shard == shard)
            return shard_of(link);
    return NULL;
}

void redis_app_shards_count_up(struct redis_app_shards *all)
{
    size_t count = 0;
    all->up_count = 0;
    list_for_each(link, &all->shards) {
        count++;
        all->up_count += shard_of(link)->is_up;
    }
    if (all->up_count && !all->first_up_ms)
        all->first_up_ms = loop_now_ms();
    bool is_whole = count && all->up_count == count && redis_shards_are_up(all->app->shards);
    redis_session_count(all->app->session, 0, all->is_whole - is_whole);
    all->is_whole = is_whole;
    all->was_whole |= is_whole;
}

/* The slot that holds the shard's record. The least of a hash changes seldom as slots move. */
static unsigned home_slot_of(const struct redis_shards *shards, const struct redis_shard *shard)
{
    unsigned home = 0;
    uint64_t least = UINT64_MAX;
    for (unsigned slot = 0; slot < REDIS_SLOTS && redis_shards_are_cluster(shards); slot++) {
        uint32_t hash = (slot + 1) * UINT32_C(2654435761);
        if (hash < least && redis_shard_of(shards, slot) == shard) {
            least = hash;
            home = slot;
        }
    }
    return home;
}

static struct memory *memory_for(struct redis_app_shards *all, unsigned home_slot)
{
    list_for_each(link, &all->memories)
        if (container_of(link, struct memory, link)->home_slot == home_slot)
            return container_of(link, struct memory, link);
    struct memory *memory = xcalloc(1, sizeof *memory);
    memory->home_slot = home_slot;
    memory->gaps.all = &all->gaps;
    list_append(&all->memories, &memory->link);
    list_append(&all->gaps.shards, &memory->gaps.link);
    return memory;
}

/* A slot that arrives gets a gap. The recorder did not hear what was published to it before the
 * move was known; and where there is no recorder, the gaps of its former shard must not be
 * forgotten. */
static void note_slots(struct app_shard *shard)
{
    const struct redis_shards *shards = shard->all->app->shards;
    for (unsigned slot = 0; slot < REDIS_SLOTS && redis_shards_are_cluster(shards); slot++) {
        unsigned char *byte = &shard->slots[slot / 8], bit = (unsigned char)(1U << slot % 8);
        bool is_own = redis_shard_of(shards, slot) == shard->view.shard;
        bool has_arrived = is_own && !(*byte & bit) && shard->view.rules;
        bool had_gap = has_arrived && redis_gaps_note_arrival(&shard->memory->gaps, slot);
        if (has_arrived && redis_rules_are_recorded(shard->view.rules))
            redis_recorder_note_arrival(shard->recorder, slot);
        else if (had_gap)
            redis_recorder_ask_for_gap(shard->recorder, slot, slot);
        *byte = is_own ? *byte | bit : *byte & ~bit;
    }
}

void redis_app_shards_add(struct redis_app_shards *all, struct redis_shard *master)
{
    struct redis_app *app = all->app;
    if (redis_shards_are_cluster(app->shards) && strpbrk(app->options->prefix, "{}")) {
        log_error("redis-prefix %s holds a brace, which on Redis Cluster would put every channel "
                  "in one slot; choose another",
                  app->options->prefix);
        return;
    }
    if (all->phase != PHASE_RUNNING)
        return;
    struct app_shard *shard =
        redis_heartbeat_new(all, master, memory_for(all, home_slot_of(app->shards, master)));
    note_slots(shard);
    list_append(&all->shards, &shard->link);
    redis_app_shards_count_up(all);
}

void redis_app_shards_remove(struct redis_app_shards *all, const struct redis_shard *master)
{
    struct app_shard *shard = find(all, master);
    if (!shard)
        return;
    list_remove(&shard->link);
    redis_heartbeat_free(shard);
}

void redis_app_shards_follow_slots(struct redis_app_shards *all)
{
    const struct redis_shards *shards = all->app->shards;
    for (struct redis_shard *master = NULL; (master = redis_shard_next(shards, master));) {
        struct app_shard *shard = find(all, master);
        if (!shard)
            continue;
        if (shard->memory->home_slot != home_slot_of(shards, master)) {
            redis_app_shards_remove(all, master);
            redis_app_shards_add(all, master);
            continue;
        }
        note_slots(shard);
        if (shard->is_up)
            all->listener->changed(all->app, &shard->view);
    }
    redis_app_shards_count_up(all);
}

void redis_app_shards_missed_publish(struct redis_app_shards *all, const struct redis_shard *master)
{
    struct app_shard *shard = find(all, master);
    /* A standby tells of it too, since the recorder may fail before it has noticed. */
    if (shard && !redis_recorder_is_idle(shard->recorder)) {
        shard->bus_breaks++;
        redis_heartbeat_soon(shard);
    }
}

void redis_app_shards_announce(struct redis_app_shards *all)
{
    if (!all->knows_rules) {
        redis_rules_free(all->last_rules);
        all->last_rules = redis_rules_parse(slice_of(all->app->own_rules));
    }
    list_for_each(link, &all->shards)
        redis_heartbeat_soon(shard_of(link));
}

bool redis_app_shards_are_up(const struct redis_app_shards *all)
{
    return all->up_count &&
           (all->was_whole || loop_now_ms() - all->first_up_ms > WAIT_FOR_ALL_SHARDS_MS);
}

const struct redis_shard_view *redis_view_of(const struct redis_app_shards *all, unsigned slot)
{
    const struct app_shard *shard = find(all, redis_shard_of(all->app->shards, slot));
    return shard && shard->is_up ? &shard->view : NULL;
}

struct redis_rules *redis_rules_of(const struct redis_app_shards *all, unsigned slot)
{
    const struct redis_shard_view *view = redis_view_of(all, slot);
    return view ? view->rules : all->last_rules;
}

bool redis_app_shards_advance(struct redis_app_shards *all, enum redis_phase phase)
{
    if (all->phase < phase) {
        all->phase = phase;
        redis_app_shards_announce(all);
    }
    bool is_done = true;
    list_for_each(link, &all->shards) {
        const struct app_shard *shard = shard_of(link);
        if (shard->has_beaten && !shard->is_read_only)
            is_done &=
                phase == PHASE_LEAVING ? shard->has_left : redis_recorder_is_idle(shard->recorder);
    }
    return is_done;
}

struct redis_app_shards *redis_app_shards_new(struct redis_app *app,
                                              const struct redis_app_shards_listener *listener)
{
    struct redis_app_shards *all = xmalloc(sizeof *all);
    *all = (struct redis_app_shards){.app = app,
                                     .listener = listener,
                                     .last_rules = redis_rules_parse(slice_of(app->own_rules))};
    list_init(&all->shards);
    list_init(&all->memories);
    list_init(&all->gaps.shards);
    redis_session_count(app->session, 1, 1);
    return all;
}

void redis_app_shards_free(struct redis_app_shards *all)
{
    for (struct list *link; (link = list_pop(&all->memories));)
        free(container_of(link, struct memory, link));
    redis_session_count(all->app->session, -1, -!all->is_whole);
    redis_rules_free(all->last_rules);
    free(all->gaps.before_arrival);
    free(all);
}
