-- The functions that backends call. scripts.c defines REVISION.

local MAX_CHANNEL_BYTES = 200
local MAX_USER_ID_BYTES = 128
local MAX_PREFIX_BYTES = 1024

local known_prefixes = {}

-- Loads the app whose prefix starts `key`. No app's prefix starts another's. The search goes from
-- the longest candidate down, so that it stays among the keys that the caller's ACL allows.
local function load_app_of(key)
  for prefix in pairs(known_prefixes) do
    if starts(key, prefix) then
      if load_app(prefix) then
        return true
      end
      known_prefixes[prefix] = nil
    end
  end
  for length = math.min(#key, MAX_PREFIX_BYTES), 1, -1 do
    local prefix = key:sub(1, length)
    if redis.pcall('HEXISTS', prefix .. '!app', 'layout') == 1 then
      known_prefixes[prefix] = true
      return load_app(prefix)
    end
  end
end

-- A restart or a failover may roll events back and leave the chain whole. A recorder that took
-- office since has raised the generation; if there is none yet, it is raised here, so that the break
-- precedes what FCALL stores meanwhile. A restart clears `vouched_at`. A master that is demoted and
-- promoted again keeps it, but that takes longer than VOUCH_PERIOD.
local VOUCH_PERIOD = 100000
local vouched_at = {}

local function mark_possible_rollback()
  local before = vouched_at[app.prefix]
  if before and math.abs(now() - before) < VOUCH_PERIOD then
    return
  end
  local recorder = redis.call('HGET', app.key, 'recorder') or ''
  if (not before or recorder ~= '') and listeners(own('inbox:' .. recorder)) == 0 then
    app.generation = stamp_after(app.generation)
    redis.call('HSET', app.key, 'generation', app.generation, 'recorder', '')
  end
  vouched_at[app.prefix] = now()
end

local function is_channel_name(name)
  if starts(name, USER_CHANNEL) then
    local user = name:sub(#USER_CHANNEL + 1)
    return #user > 0 and #user <= MAX_USER_ID_BYTES and not user:find('[%z\1-\31]')
  end
  return #name <= MAX_CHANNEL_BYTES and name:find('^[A-Za-z0-9_=@,.;:-]+$')
end

-- Returns the event's id, or nil on a channel without history.
redis.register_function('crier_publish', function(keys, arguments)
  if #keys ~= 1 or #arguments ~= 1 then
    return redis.error_reply('ERR usage: FCALL crier_publish 1 PREFIX+CHANNEL PAYLOAD')
  end
  if not load_app_of(keys[1]) then
    return redis.error_reply('ERR no crier app has a prefix that starts this key; check the prefix '
      .. 'and the database, and start crier if Redis has lost its data')
  end
  local channel = keys[1]:sub(#app.prefix + 1)
  if not is_channel_name(channel) then
    return redis.error_reply('ERR a channel name is 1 to 200 ASCII letters, digits and _-=@,.;: '
      .. 'or else ' .. USER_CHANNEL .. 'ID')
  end
  local rule = rule_for(channel)
  if rule then
    mark_possible_rollback()
    return store(channel, rule, 'backend', arguments[1])
  end
  relay(channel, nil, 'backend', arguments[1])
end)

redis.register_function({
  function_name = 'crier_revision',
  callback = function()
    return REVISION
  end,
  flags = { 'no-writes' },
})
