-- A state channel: each key's latest entry in a hash, the keys by position in a sorted set, and a head
-- with the latest position, the payload bytes held, and since when nothing has been lost.

local call, channel = import('call'), import('channel')
local state = { HEAD = 'state-head' }

local DELETED, HEADER_BYTES = 4, 30
local MAX_EXPIRED = 100

local function payload_bytes(entry, key)
  return entry and #entry - HEADER_BYTES - #key or 0
end

-- A state counts as intact only since its slot's epoch, so that must not begin after the first change.
local function begin_epoch(name)
  local record = channel.slot_key(name, 'slot')
  if not redis.call('HGET', record, 'epoch') then
    redis.call('HSET', record, 'epoch', call.decimal(call.now()))
  end
end

local function open(name, limits)
  local base = channel.base(name)
  local position, bytes, intact_since = channel.read_head(base .. state.HEAD)
  local opened = { name = name, limits = limits, base = base, values = base .. 'state', order = base .. 'state-order' }
  opened.previous = position
  if position == 0 then
    intact_since = channel.quiet_since(bytes)
    opened.previous = -intact_since
    redis.call('DEL', opened.values, opened.order)
    begin_epoch(name)
  end
  opened.position, opened.intact_since = math.max(call.now(), position + 1), intact_since
  opened.bytes = redis.call('EXISTS', opened.values) == 1 and bytes or 0
  return opened
end

local function remove(opened, key)
  opened.bytes = opened.bytes - payload_bytes(redis.call('HGET', opened.values, key), key)
  redis.call('HDEL', opened.values, key)
  redis.call('ZREM', opened.order, key)
end

local function write_head(opened, position)
  local head = struct.pack('>ddd', position, opened.bytes, opened.intact_since)
  redis.call('SET', opened.base .. state.HEAD, head, 'PX', call.decimal(channel.head_ms(opened.limits)))
end

local function announce(opened, entry)
  write_head(opened, opened.position)
  redis.call('SPUBLISH', call.prefix .. opened.name, entry)
  return opened.position
end

-- Numbers a change that has no key: a clearing, or one that was missed.
local function mark(opened, origin)
  opened.intact_since = opened.position
  return announce(opened, channel.entry(origin, opened.position, opened.previous, 0, ''))
end

-- Returns the change's position, or nil if there is no room for it. What does not grow the state
-- always fits, even after its limits were lowered.
function state.store(name, limits, origin, payload, key)
  local opened = open(name, limits)
  if not key then
    return mark(opened, origin)
  end
  local expired = redis.call('ZRANGEBYSCORE', opened.order, '-inf', call.decimal(call.now() - limits.age),
    'LIMIT', '0', MAX_EXPIRED)
  for _, expired_key in ipairs(expired) do
    remove(opened, expired_key)
  end

  local entry = channel.entry(channel.KEYED + origin, opened.position, opened.previous, #key, key .. payload)
  if origin == DELETED then
    remove(opened, key)
    return announce(opened, entry)
  end
  local former = redis.call('HGET', opened.values, key)
  local growth = #payload - payload_bytes(former, key)
  if (not former and redis.call('HLEN', opened.values) >= limits.events)
    or (growth > 0 and opened.bytes + growth > limits.bytes) then
    if expired[1] then
      write_head(opened, opened.previous)
    end
    return nil
  end
  opened.bytes = opened.bytes + growth
  local ttl_ms = call.decimal(limits.age / 1000 + 1)
  redis.call('HSET', opened.values, key, entry)
  redis.call('ZADD', opened.order, call.decimal(opened.position), key)
  redis.call('PEXPIRE', opened.values, ttl_ms)
  redis.call('PEXPIRE', opened.order, ttl_ms)
  return announce(opened, entry)
end

function state.clear(name, limits, origin)
  local opened = open(name, limits)
  redis.call('DEL', opened.values, opened.order)
  opened.bytes = 0
  announce(opened, channel.entry(origin, opened.position, opened.previous, 0, ''))
end

-- Returns the head's position, since when the state is intact, the entries, and whether more follow.
function state.read(name, limits, since, _, limit, max_bytes)
  local base = channel.base(name)
  local position, total, intact_since = channel.read_head(base .. state.HEAD)
  if position == 0 then
    return 0, channel.quiet_since(total), {}
  end
  local after = '(' .. call.decimal(math.max(math.min(since, position), call.now() - limits.age))
  local keys = redis.call('ZRANGEBYSCORE', base .. 'state-order', after, '+inf', 'LIMIT', '0', limit + 1)
  local page, bytes = {}, 0
  for i, key in ipairs(keys) do
    if i > limit or bytes >= max_bytes then
      return position, intact_since, page, true
    end
    local entry = redis.call('HGET', base .. 'state', key) or nil
    page[#page + 1], bytes = entry, bytes + payload_bytes(entry, key)
  end
  return position, intact_since, page
end

return state
