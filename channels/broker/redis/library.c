#include "channels/broker/redis/library.h"

#include "base/alloc.h"

static const unsigned char apps_lua[] = {
#include "channels/broker/redis/lua/apps.lua.inc"
};
static const unsigned char call_lua[] = {
#include "channels/broker/redis/lua/call.lua.inc"
};
static const unsigned char channel_lua[] = {
#include "channels/broker/redis/lua/channel.lua.inc"
};
static const unsigned char events_lua[] = {
#include "channels/broker/redis/lua/events.lua.inc"
};
static const unsigned char function_lua[] = {
#include "channels/broker/redis/lua/function.lua.inc"
};
static const unsigned char gaps_lua[] = {
#include "channels/broker/redis/lua/gaps.lua.inc"
};
static const unsigned char hash_tag_lua[] = {
#include "channels/broker/redis/lua/hash_tag.lua.inc"
};
static const unsigned char heartbeat_lua[] = {
#include "channels/broker/redis/lua/heartbeat.lua.inc"
};
static const unsigned char history_lua[] = {
#include "channels/broker/redis/lua/history.lua.inc"
};
static const unsigned char library_lua[] = {
#include "channels/broker/redis/lua/library.lua.inc"
};
static const unsigned char migration_lua[] = {
#include "channels/broker/redis/lua/migration.lua.inc"
};
static const unsigned char presence_lua[] = {
#include "channels/broker/redis/lua/presence.lua.inc"
};
static const unsigned char receipts_lua[] = {
#include "channels/broker/redis/lua/receipts.lua.inc"
};
static const unsigned char recorders_lua[] = {
#include "channels/broker/redis/lua/recorders.lua.inc"
};
static const unsigned char script_lua[] = {
#include "channels/broker/redis/lua/script.lua.inc"
};
static const unsigned char slot_lua[] = {
#include "channels/broker/redis/lua/slot.lua.inc"
};
static const unsigned char state_lua[] = {
#include "channels/broker/redis/lua/state.lua.inc"
};
static const unsigned char state_key_lua[] = {
#include "channels/broker/redis/lua/state_key.lua.inc"
};
static const unsigned char store_lua[] = {
#include "channels/broker/redis/lua/store.lua.inc"
};
static const unsigned char transitions_lua[] = {
#include "channels/broker/redis/lua/transitions.lua.inc"
};

enum use {
    IN_SCRIPT = 1,
    IN_LIBRARY = 2
};

static const struct module {
    const char *name;
    const unsigned char *source;
    unsigned uses;
} modules[] = {
    {"apps", apps_lua, IN_LIBRARY},
    {"call", call_lua, IN_SCRIPT | IN_LIBRARY},
    {"channel", channel_lua, IN_SCRIPT | IN_LIBRARY},
    {"events", events_lua, IN_SCRIPT},
    {"function", function_lua, IN_LIBRARY},
    {"gaps", gaps_lua, IN_SCRIPT},
    {"hash_tag", hash_tag_lua, IN_SCRIPT | IN_LIBRARY},
    {"heartbeat", heartbeat_lua, IN_SCRIPT},
    {"history", history_lua, IN_SCRIPT | IN_LIBRARY},
    {"migration", migration_lua, IN_SCRIPT},
    {"presence", presence_lua, IN_SCRIPT},
    {"receipts", receipts_lua, IN_SCRIPT | IN_LIBRARY},
    {"recorders", recorders_lua, IN_SCRIPT},
    {"slot", slot_lua, IN_SCRIPT},
    {"state", state_lua, IN_SCRIPT | IN_LIBRARY},
    {"state_key", state_key_lua, IN_LIBRARY},
    {"transitions", transitions_lua, IN_SCRIPT},
};

/* Redis runs a script from its first line at each call, so a module is a function that runs only if
 * it is imported. */
static void add_modules(struct buffer *out, enum use use)
{
    buffer_add_text(out, "local loaded = {}\n"
                         "local function import(name)\n"
                         "local module = loaded[name]\n"
                         "if module then return module\n");
    for (size_t i = 0; i < ARRAY_LEN(modules); i++)
        if (modules[i].uses & use)
            buffer_printf(out, "elseif name == '%s' then module = (function()\n%s\nend)()\n",
                          modules[i].name, (const char *)modules[i].source);
    buffer_add_text(out, "end\nloaded[name] = module\nreturn module\nend\n");
}

void redis_script_source(struct buffer *out)
{
    add_modules(out, IN_SCRIPT);
    buffer_add_text(out, (const char *)script_lua);
}

void redis_library_source(struct buffer *out, struct slice apps)
{
    buffer_printf(out, "#!lua name=crier\nlocal REVISION = %d\nlocal APPS = '",
                  REDIS_LIBRARY_REVISION);
    for (size_t i = 0; i < apps.len; i++) {
        unsigned char byte = (unsigned char)apps.data[i];
        if (byte < ' ' || byte > '~' || byte == '\'' || byte == '\\')
            buffer_printf(out, "\\%03u", byte);
        else
            buffer_add_char(out, (char)byte);
    }
    buffer_add_text(out, "'\n");
    add_modules(out, IN_LIBRARY);
    buffer_add_text(out, (const char *)library_lua);

    buffer_add_text(out, "local KEYS, ARGV\n");
    add_modules(out, IN_SCRIPT);
    buffer_printf(out, "local function run_script()\n%s\nend\n%s", (const char *)script_lua,
                  (const char *)store_lua);
}
