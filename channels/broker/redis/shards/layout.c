/* Which master owns which slot. The nodes of a cluster disagree for a moment after each change, so
 * a working master is believed about its own slots, and the others only about the rest. */
#include "channels/broker/redis/shards/info.h"
#include "channels/broker/redis/shards/state.h"

enum {
    /* While a slot has no working owner, the layout is asked for this often. */
    SEARCH_MS = 250,
    /* A node with no slot is kept for this long after a redirection names it. */
    IMPORTER_KEPT_MS = 10 * 1000
};

static struct redis_shard *find_shard(const struct redis_shards *shards,
                                      const struct redis_address *address)
{
    list_for_each(link, &shards->all)
        if (redis_address_equal(&redis_shard_at(link)->address, address))
            return redis_shard_at(link);
    return NULL;
}

struct redis_shard *redis_layout_shard_at(struct redis_shards *shards,
                                          const struct redis_address *address)
{
    struct redis_shard *shard = find_shard(shards, address);
    return shard ? shard : redis_shard_new(shards, address);
}

/* Runs apart from the change, so that no callback comes from inside it. */
static void settle(struct task *task)
{
    struct redis_shards *shards = container_of(task, struct redis_shards, settle);
    list_for_each(link, &shards->all)
        redis_shard_review(redis_shard_at(link), "its slots have gone to other masters");
    redis_subscriptions_place(shards);
    REDIS_TELL_CLIENTS(shards, slots_moved, client->owner)
}

static void set_owner(struct redis_shards *shards, unsigned slot, struct redis_shard *owner)
{
    struct redis_shard *former = shards->owners[slot];
    if (former == owner)
        return;
    if (former) {
        former->slots--;
        former->gave_slots_away = true;
    }
    owner->slots++;
    shards->owners[slot] = owner;
    redis_calls_slot_moved(shards, slot);
    task_defer(&shards->settle);
}

struct redis_shard *redis_layout_redirect(struct redis_shard *from, struct slice text, bool moved,
                                          unsigned *slot)
{
    struct redis_shards *shards = from->shards;
    uint64_t number;
    struct redis_address address;
    if (!shards->owners || !slice_to_u64(slice_split(&text, ' '), &number) || number >= REDIS_SLOTS)
        return NULL;
    *slot = (unsigned)number;
    /* The node has announced no hostname, but the layout has its IP address. */
    if (slice_starts(text, SLICE("?:"))) {
        redis_layout_ask(from);
        return from;
    }
    /* With no host, it is the one that answered. */
    struct slice port = text;
    if (!(slice_take(&port, SLICE(":")) &&
          redis_address_set(&address, slice_of(from->address.host), port)) &&
        !redis_address_parse(&address, text))
        return NULL;
    struct redis_shard *to = redis_layout_shard_at(shards, &address);
    if (!moved) {
        to->kept_until_ms = loop_now_ms() + IMPORTER_KEPT_MS;
    } else if (shards->owners[number] == from) {
        set_owner(shards, *slot, to);
        redis_layout_ask(from);
    }
    return to;
}

/* `node` is a host, a port, an id and its other addresses, as CLUSTER SLOTS lists them. */
static bool read_node(const struct redis_shard *asked, const redisReply *node,
                      struct redis_address *address)
{
    if (node->elements < 2)
        return false;
    struct slice host = redis_reply_text(node->element[0]);
    if (slice_is(host, "?") && node->elements > 3)
        host = redis_reply_field_text(node->element[3], "ip");
    return !slice_is(host, "?") &&
           redis_address_set(address, host.len ? host : slice_of(asked->address.host),
                             slice_of(resp_decimal((uint64_t)node->element[1]->integer).text));
}

static bool is_working(const struct redis_shard *shard)
{
    return shard && shard->phase == SHARD_LINKED && !shard->is_cut_off &&
           !shard->commands_silent_ms;
}

/* Two masters may disagree about each other for good, as when one names nodes by hostname. */
static void doubt(struct redis_shard *owner)
{
    if (loop_now_ms() - owner->doubted_at_ms >= SEARCH_MS) {
        owner->doubted_at_ms = loop_now_ms();
        redis_layout_ask(owner);
    }
}

static void adopt_range(struct redis_shard *asked, const redisReply *range)
{
    struct redis_shards *shards = asked->shards;
    struct redis_address address;
    if (range->elements < 3 || !read_node(asked, range->element[2], &address))
        return;
    struct redis_shard *named = find_shard(shards, &address);
    long long first = range->element[0]->integer, last = range->element[1]->integer;
    for (long long slot = first; slot >= 0 && slot <= last && slot < REDIS_SLOTS; slot++) {
        struct redis_shard *owner = shards->owners[slot];
        if (owner && owner == named)
            continue;
        if (owner == asked || !is_working(owner)) {
            named = named ? named : redis_shard_new(shards, &address);
            set_owner(shards, (unsigned)slot, named);
        } else {
            doubt(owner);
        }
    }
}

static void remember_replicas(struct redis_shard *asked, const redisReply *range)
{
    struct redis_shards *shards = asked->shards;
    struct redis_address address;
    for (size_t i = 3; i < range->elements; i++) {
        bool is_new = read_node(asked, range->element[i], &address);
        for (size_t known = 0; is_new && known < shards->replica_count; known++)
            is_new = !redis_address_equal(&address, &shards->replicas[known]);
        if (is_new) {
            shards->replicas =
                xrealloc(shards->replicas, (shards->replica_count + 1) * sizeof address);
            shards->replicas[shards->replica_count++] = address;
        }
    }
}

static void on_state(redisAsyncContext *hiredis, void *reply, void *context)
{
    (void)hiredis;
    struct redis_shard *shard = context;
    if (reply)
        shard->is_cut_off = slice_is(redis_info_field(reply, "cluster_state"), "fail");
}

static void on_slots(redisAsyncContext *hiredis, void *data, void *context)
{
    (void)hiredis;
    struct redis_shard *shard = context;
    const redisReply *reply = data;
    shard->asking_layout = false;
    if (!reply || (shard->phase != SHARD_LINKED && !redis_link_accept(shard->commands, reply)))
        return;
    if (!reply->elements && shard->phase != SHARD_LINKED) {
        redis_link_fail(shard->commands, "it is a cluster node that knows of no slots");
        return;
    }
    if (reply->elements)
        shard->shards->replica_count = 0;
    for (size_t i = 0; i < reply->elements; i++) {
        adopt_range(shard, reply->element[i]);
        remember_replicas(shard, reply->element[i]);
    }
    redis_shard_finish_greeting_step(shard);
}

void redis_layout_ask(struct redis_shard *shard)
{
    if (!shard->shards->owners || shard->asking_layout)
        return;
    redis_link_send(shard->commands, RESP_WORDS(SLICE("CLUSTER"), SLICE("INFO")), NULL, on_state,
                    shard);
    shard->asking_layout = redis_link_send(
        shard->commands, RESP_WORDS(SLICE("CLUSTER"), SLICE("SLOTS")), NULL, on_slots, shard);
    shard->greeting_steps += shard->phase == SHARD_CONNECTING;
}

/* Asks the masters that answer. If there is none, tries the URL's nodes and the replicas in turn.
 */
static void search(struct timer *timer)
{
    struct redis_shards *shards = container_of(timer, struct redis_shards, seed_timer);
    timer_start(timer, SEARCH_MS, search);
    unsigned served = 0;
    list_for_each(link, &shards->all)
        served += is_working(redis_shard_at(link)) ? redis_shard_at(link)->slots : 0;
    if (served == REDIS_SLOTS)
        return;
    list_for_each(link, &shards->all)
        if (redis_shard_at(link)->phase == SHARD_LINKED)
            redis_layout_ask(redis_shard_at(link));
    if (served)
        return;
    size_t listed = shards->url.address_count;
    size_t turn = shards->seeds_tried++ % (listed + shards->replica_count);
    redis_layout_shard_at(shards, turn < listed ? &shards->url.addresses[turn]
                                                : &shards->replicas[turn - listed]);
}

void redis_layout_become_cluster(struct redis_shards *shards)
{
    if (shards->sole)
        shards->sole->slots = 0;
    shards->sole = NULL;
    shards->owners = xcalloc(REDIS_SLOTS, sizeof(struct redis_shard *));
    shards->settle.run = settle;
    timer_start(&shards->seed_timer, SEARCH_MS, search);
}

void redis_layout_start(struct redis_shards *shards)
{
    if (shards->url.cluster) {
        redis_layout_become_cluster(shards);
        search(&shards->seed_timer);
    } else {
        shards->sole = redis_shard_new(shards, shards->failover ? NULL : shards->url.addresses);
        shards->sole->slots = REDIS_SLOTS;
    }
}

void redis_layout_stop(struct redis_shards *shards)
{
    timer_stop(&shards->seed_timer);
    task_cancel(&shards->settle);
    free(shards->owners);
    free(shards->replicas);
}
