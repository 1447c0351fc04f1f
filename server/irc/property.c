#include "server/irc/property.h"

#include "base/loop.h"
#include "base/rawjson.h"
#include "base/table.h"
#include "base/timer.h"
#include "channels/broker/state_sync.h"
#include "channels/names/channel_name.h"

#define CHANNEL INTERNAL_STATE_PREFIX "chat"

enum {
    /* A property that is not set is stored this long, so that a worker which was cut off for less
     * can tell a removal from a loss. */
    REMOVAL_KEPT_MS = 10 * 60 * 1000,
    UPKEEP_MS = 1000,
    KEY_BYTES = IRC_ROOM_BYTES + IRC_MASK_BYTES + sizeof " k ",
    MAX_BATCH = 500,
};

struct entry {
    struct irc_stored_property property;
    struct table_entry by_key;
    struct list in_unsaved, in_removals;
    uint64_t removed_ms;
    bool is_in_store; /* as far as the latest load has shown */
    char key[KEY_BYTES];
};

static struct broker *broker;
static struct state_sync *state_sync;
static irc_property_changed_fn *on_changed;
static struct table entries;
static struct list unsaved = LIST_INITIALIZER(unsaved), removals = LIST_INITIALIZER(removals);
static struct timer upkeep;
static uint64_t last_live_ms;

static void save_unsaved(struct task *task);
static struct task saving = {.run = save_unsaved};

static struct entry *entry_of(struct table_entry *by_key)
{
    return by_key ? container_of(by_key, struct entry, by_key) : NULL;
}

static struct slice make_key(char key[KEY_BYTES], const char *room, char kind, const char *subject)
{
    char *end = stpcpy(stpcpy(stpcpy(key, room), (char[]){' ', kind, ' ', '\0'}), subject);
    return (struct slice){key, (size_t)(end - key)};
}

static struct entry *find(const char *room, char kind, const char *subject)
{
    char key[KEY_BYTES];
    return entry_of(table_find(&entries, make_key(key, room, kind, subject)));
}

const struct irc_property *irc_property_find(const char *room, char kind, const char *subject)
{
    const struct entry *entry = find(room, kind, subject);
    return entry && entry->property.is.is_set ? &entry->property.is : NULL;
}

const struct irc_property *irc_epoch(void)
{
    return irc_property_find("", IRC_EPOCH, "");
}

bool irc_properties_are_live(void)
{
    return state_sync && state_sync_is_live(state_sync) && irc_epoch();
}

/* Every worker must break a tie in the same way. */
static bool is_later(const struct irc_property *a, const struct irc_property *b)
{
    if (a->time_us != b->time_us)
        return a->time_us > b->time_us;
    return a->is_set != b->is_set ? b->is_set : strcmp(a->value, b->value) > 0;
}

static struct entry *apply(struct entry *entry, const struct irc_property *property)
{
    if (!entry) {
        entry = xcalloc(1, sizeof *entry);
        table_add(&entries, &entry->by_key,
                  make_key(entry->key, property->room, property->kind, property->subject));
    }
    bool was_set = entry->property.is.is_set;
    entry->property.is = *property;
    list_remove(&entry->in_removals);
    if (!property->is_set) {
        entry->removed_ms = loop_now_ms();
        list_append(&removals, &entry->in_removals);
    }
    if (property->kind != IRC_EPOCH)
        on_changed(&entry->property, was_set);
    return entry;
}

static void forget(struct entry *entry)
{
    struct irc_property *property = &entry->property.is;
    if (property->is_set && property->kind != IRC_EPOCH) {
        property->is_set = false;
        IRC_STORE(property->setter, SLICE(IRC_SERVER));
        property->value[0] = '\0';
        on_changed(&entry->property, true);
    }
    list_remove(&entry->in_unsaved);
    list_remove(&entry->in_removals);
    table_remove(&entries, &entry->by_key);
    free(entry);
}

static void mark_unsaved(struct entry *entry)
{
    list_remove(&entry->in_unsaved);
    list_append(&unsaved, &entry->in_unsaved);
}

static void save_soon(struct entry *entry)
{
    mark_unsaved(entry);
    task_defer(&saving);
}

void irc_property_write(const struct irc_property *property)
{
    struct entry *entry = find(property->room, property->kind, property->subject);
    struct irc_property dated = *property;
    if (!dated.time_us)
        dated.time_us = irc_next_version(entry ? entry->property.is.time_us : 0);
    if (!entry || is_later(&dated, &entry->property.is))
        save_soon(apply(entry, &dated));
}

/* One call to the broker. */
struct save {
    broker_done_fn *done;
    void *context;
    size_t count;
    struct {
        struct broker_outcome outcome;
        char key[KEY_BYTES];
    } items[];
};

static void on_saved(void *context, const char *error, bool heard)
{
    (void)heard;
    struct save *save = context;
    const char *problem = error;
    for (size_t i = 0; i < save->count; i++) {
        if (!error && !save->items[i].outcome.is_refused)
            continue;
        problem = error ? error : "the chat has too many rooms and bans";
        struct entry *entry = entry_of(table_find(&entries, slice_of(save->items[i].key)));
        if (entry)
            mark_unsaved(entry);
    }
    if (save->done)
        save->done(save->context, problem);
    free(save);
}

static struct broker_publication publication_of(const struct buffer *payload)
{
    return (struct broker_publication){
        .channel = SLICE(CHANNEL), .payload = buffer_slice(payload), .origin = BROKER_FROM_BACKEND};
}

static void save_batch(struct entry **batch, size_t count, broker_done_fn *done, void *context)
{
    struct save *save = xcalloc(1, sizeof *save + count * sizeof *save->items);
    *save = (struct save){done, context, count};
    struct buffer payloads[MAX_BATCH];
    struct broker_publication publications[MAX_BATCH];
    for (size_t i = 0; i < count; i++) {
        payloads[i] = (struct buffer){0};
        irc_property_encode(&batch[i]->property.is, &payloads[i]);
        rawjson_add_string(&payloads[i], "key", slice_of(batch[i]->key));
        buffer_add_text(&payloads[i], ",\"event\":\"property\"}");
        publications[i] = publication_of(&payloads[i]);
        publications[i].outcome = &save->items[i].outcome;
        memcpy(save->items[i].key, batch[i]->key, KEY_BYTES);
    }
    broker->ops->publish(broker, publications, count, SLICE_NONE, on_saved, save);
    for (size_t i = 0; i < count; i++)
        buffer_free(&payloads[i]);
}

void irc_properties_save(broker_done_fn *done, void *context)
{
    if (list_empty(&unsaved) && done)
        done(context, NULL);
    while (!list_empty(&unsaved)) {
        struct entry *batch[MAX_BATCH];
        size_t count = 0;
        for (struct list *link; count < MAX_BATCH && (link = list_pop(&unsaved));)
            batch[count++] = container_of(link, struct entry, in_unsaved);
        save_batch(batch, count, list_empty(&unsaved) ? done : NULL, context);
    }
}

static void save_unsaved(struct task *task)
{
    (void)task;
    irc_properties_save(NULL, NULL);
}

static void delete_old_removals(void)
{
    list_for_each(link, &removals) {
        struct entry *entry = container_of(link, struct entry, in_removals);
        if (loop_now_ms() - entry->removed_ms < REMOVAL_KEPT_MS)
            break;
        struct buffer payload = {0};
        buffer_add_text(&payload, "{\"event\":\"property\",\"deleted\":true");
        rawjson_add_string(&payload, "key", slice_of(entry->key));
        buffer_add_char(&payload, '}');
        struct broker_publication publication = publication_of(&payload);
        broker->ops->publish(broker, &publication, 1, SLICE_NONE, NULL, NULL);
        buffer_free(&payload);
        forget(entry);
    }
}

static void on_upkeep(struct timer *timer)
{
    timer_start(timer, UPKEEP_MS, on_upkeep);
    if (!irc_properties_are_live())
        return;
    last_live_ms = loop_now_ms();
    irc_properties_save(NULL, NULL);
    delete_old_removals();
}

static void on_reset(void *owner)
{
    (void)owner;
    table_for_each(by_key, &entries)
        entry_of(by_key)->is_in_store = false;
}

/* Only removals are ever deleted, so the deletion of anything else has crossed with its setting. */
static void on_deleted(struct entry *entry)
{
    if (entry && entry->property.is.is_set)
        save_soon(entry);
    else if (entry)
        forget(entry);
}

static void on_message(void *owner, const struct broker_message *message)
{
    (void)owner;
    if (message->origin == BROKER_DELETED) {
        on_deleted(entry_of(table_find(&entries, message->key)));
        return;
    }
    struct irc_property property;
    irc_property_decode(&property, message->payload);
    if (!property.kind)
        return;
    struct entry *entry = find(property.room, property.kind, property.subject);
    if (!entry || is_later(&property, &entry->property.is))
        entry = apply(entry, &property);
    else if (is_later(&entry->property.is, &property))
        save_soon(entry);
    entry->is_in_store = true;
}

static void on_loaded(void *owner, const struct broker_page *page)
{
    (void)owner;
    (void)page;
    struct entry *epoch = find("", IRC_EPOCH, "");
    bool is_store_new = !epoch || !epoch->is_in_store;
    bool may_have_missed_removals = loop_now_ms() - last_live_ms >= REMOVAL_KEPT_MS;
    table_for_each(by_key, &entries) {
        struct entry *entry = entry_of(by_key);
        if (entry->is_in_store)
            continue;
        if (may_have_missed_removals && !is_store_new && !list_linked(&entry->in_unsaved))
            forget(entry);
        else
            save_soon(entry);
    }
    last_live_ms = loop_now_ms();

    /* It goes last, since it vouches for the rest. */
    if (!epoch) {
        struct irc_property first = {.kind = IRC_EPOCH, .is_set = true};
        irc_random_digest(first.value);
        irc_property_write(&first);
    } else if (is_store_new) {
        save_soon(epoch);
    }
}

struct catch_up {
    struct list link;
    void (*done)(void *context);
    void *context;
};

/* All who ask during one round trip share the next. */
static struct list catching_up = LIST_INITIALIZER(catching_up);
static struct list next_catching_up = LIST_INITIALIZER(next_catching_up);

static void start_catching_up(void)
{
    if (!list_empty(&catching_up) || list_empty(&next_catching_up))
        return;
    list_splice(&catching_up, &next_catching_up);
    state_sync_confirm(state_sync);
}

static void end_catching_up(void)
{
    list_for_each(link, &catching_up) {
        struct catch_up *catch_up = container_of(link, struct catch_up, link);
        catch_up->done(catch_up->context);
        free(catch_up);
    }
    list_init(&catching_up);
}

static void on_confirmed(void *owner)
{
    (void)owner;
    end_catching_up();
    start_catching_up();
}

void irc_properties_catch_up(void (*done)(void *context), void *context)
{
    struct catch_up *catch_up = xmalloc(sizeof *catch_up);
    *catch_up = (struct catch_up){.done = done, .context = context};
    list_append(&next_catching_up, &catch_up->link);
    start_catching_up();
}

void irc_properties_open(struct broker *app_broker, irc_property_changed_fn *changed)
{
    static const struct state_sync_listener listener = {
        .reset = on_reset, .changed = on_message, .loaded = on_loaded, .confirmed = on_confirmed};
    broker = app_broker;
    on_changed = changed;
    state_sync = state_sync_subscribe(broker, SLICE(CHANNEL), &listener, NULL);
    timer_start(&upkeep, UPKEEP_MS, on_upkeep);
}

void irc_properties_close(void)
{
    if (!state_sync)
        return;
    irc_properties_save(NULL, NULL);
    state_sync_free(state_sync);
    state_sync = NULL;
    list_splice(&catching_up, &next_catching_up);
    end_catching_up();
    timer_stop(&upkeep);
    task_cancel(&saving);
    table_for_each(by_key, &entries)
        forget(entry_of(by_key));
}
