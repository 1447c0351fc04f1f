-- Receipts. A channel's `acks` has each user's position, and expires with its head. A slot's `due` has
-- the events of users' own channels, as a position and a channel, by when they are to be looked at.

local call, channel = import('call'), import('channel')
local receipts = {}

local ACKED, START = 7, 1
local USER_CHANNEL = '#server-to-user-'
local PAGE, DUE_MS = '500', '604800000'

local last_name, last_prefix, last_key

-- The set in which a channel's events wait; nil unless it is a user's own.
local function due_key(name)
  if name ~= last_name or call.prefix ~= last_prefix then
    last_name, last_prefix = name, call.prefix
    last_key = name:sub(1, #USER_CHANNEL) == USER_CHANNEL and channel.slot_key(name, 'due') or nil
  end
  return last_key
end

function receipts.await(name, position, wait)
  local key = due_key(name)
  if key then
    redis.call('ZADD', key, call.decimal(position + wait), struct.pack('>d', position) .. name)
  end
end

-- The user's position, or 0.
function receipts.position(name, user)
  return tonumber(redis.call('HGET', channel.base(name) .. 'acks', user)) or 0
end

-- Returns the user's position, which is less than `id` if that is past the channel's latest.
-- `is_gap` says that `id` is the position of a gap, which no channel stores.
function receipts.ack(name, user, id, is_gap)
  local base, position = channel.base(name), tonumber(id)
  local latest = channel.read_head(base .. 'head')
  if position == START or (latest == 0 and position <= call.now()) then
    return position
  end
  local former = receipts.position(name, user)
  if position <= former or (position > latest and is_gap == '0') then
    return former
  end
  import('slot').must_write()
  if redis.call('HSET', base .. 'acks', user, id) == 1 then
    redis.call('PEXPIRE', base .. 'acks', call.decimal(redis.call('PTTL', base .. 'head')))
  end
  redis.call('SPUBLISH', call.prefix .. name, channel.entry(channel.KEYED + ACKED, 0, 0, #user, user .. id))
  import('transitions').report('acked', name, user, id)
  return position
end

-- Puts entries of `due` off, so that no other worker takes them while the caller reports them.
local function postpone(lease_ms, entries)
  import('slot').must_write()
  local time, arguments = call.decimal(call.now() + lease_ms * 1000), {}
  for i, entry in ipairs(entries) do
    arguments[2 * i - 1], arguments[2 * i] = time, entry
  end
  redis.call('ZADD', import('slot').key('due'), 'XX', unpack(arguments))
end

local function forget(entries)
  import('slot').must_write()
  redis.call('ZREM', import('slot').key('due'), unpack(entries))
end

-- In both, the remaining arguments are entries that take() returned, up to a page of them.
function receipts.postpone(lease_ms)
  postpone(lease_ms, { unpack(ARGV, call.first + 1, call.last) })
end

function receipts.forget()
  forget({ unpack(ARGV, call.first, call.last) })
end

-- Forgets a page of the events that are due and were acknowledged, and postpones the others. Returns
-- the milliseconds until the next is due, plus 1, or 0 if none waits; then each of those others, as its
-- entry, its position and its channel.
function receipts.take(lease_ms)
  local key, result, acked, overdue, positions = import('slot').key('due'), { 0 }, {}, {}, {}
  for _, entry in ipairs(redis.call('ZRANGEBYSCORE', key, '0', call.decimal(call.now()), 'LIMIT', '0', PAGE)) do
    local position, name = struct.unpack('>d', entry), entry:sub(9)
    positions[name] = positions[name] or receipts.position(name, name:sub(#USER_CHANNEL + 1))
    if position <= positions[name] then
      acked[#acked + 1] = entry
    else
      overdue[#overdue + 1], result[#result + 1] = entry, { entry, position, name }
    end
  end
  if acked[1] then
    forget(acked)
  end
  if overdue[1] then
    postpone(lease_ms, overdue)
  end
  local next_due = redis.call('ZRANGE', key, '0', '0', 'WITHSCORES')[2]
  if next_due then
    -- In case every acks rule is removed, and nobody looks here again.
    import('slot').must_write()
    redis.call('PEXPIRE', key, DUE_MS)
    result[1] = math.ceil(math.max(0, next_due - call.now()) / 1000) + 1
  end
  return result
end

return receipts
