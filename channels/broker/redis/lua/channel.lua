-- What histories and states share: a channel's keys, its head, and the entries that envelope.h reads.

local call = import('call')
local pack, byte, find = struct.pack, string.byte, string.find
local channel = { KEYED = 16 }

local HASH_SIGN, ENTRY_MARK = 35, 255
local HEAD_EXTRA_MS = 24 * 3600 * 1000
local RENEW_AFTER_MS = 30 * 60 * 1000

-- What starts the keys of the channel `name`, which lie in the slot of the prefix and the name.
function channel.base(name)
  local prefix = call.prefix
  if byte(name) == HASH_SIGN and (find(name, '{', 1, true) or find(name, '}', 1, true)) then
    return prefix .. '!{' .. import('hash_tag')(prefix .. name) .. '}' .. name .. ':'
  end
  return prefix .. '!{' .. prefix .. name .. '}'
end

-- One of the keys of the slot of the channel `name`. A backend's call names only the channel, so on
-- Cluster the slot's tag is worked out from that.
function channel.slot_key(name, key)
  if call.record then
    return import('slot').key(key)
  end
  return call.prefix .. (call.is_cluster and '!{' .. import('hash_tag')(call.prefix .. name) .. '}' or '!') .. key
end

-- A history is tidied once a period, and so outlasts its age by up to that.
-- `ack_wait_ms` is 0 or nil unless it keeps acks.
function channel.limits(events, age_ms, bytes, ack_wait_ms)
  local ack_wait = (ack_wait_ms or 0) > 0 and ack_wait_ms * 1000 or nil
  return { events = events, age = age_ms * 1000, bytes = bytes, period = age_ms * 125 + 1000, ack_wait = ack_wait }
end

function channel.entry(origin, position, previous, offset, payload)
  return pack('>BBdddI4', ENTRY_MARK, origin, position, previous, offset, #payload) .. payload
end

-- Publishes without storing. Returns how many workers listen.
function channel.relay(name, origin, payload)
  return redis.call('SPUBLISH', call.prefix .. name, channel.entry(origin, 0, 0, 0, payload))
end

-- The oldest time since which a channel without a position is known to have had no event. Had it had
-- one, the head would still be there. A head at position 0 vouches for longer.
function channel.quiet_since(head_total)
  return math.min(call.now() - HEAD_EXTRA_MS * 1000, head_total < 0 and -head_total or math.huge)
end

function channel.read_head(key)
  local head = redis.call('GET', key)
  if head then
    return struct.unpack('>ddd', head)
  end
  return 0, 0, 0
end

function channel.head_ms(limits)
  return (limits.age + limits.period) / 1000 + HEAD_EXTRA_MS
end

-- Keeps the head alive for a subscriber. Where there is none, one is made only for the holder of the
-- time id `since`, if that is not 0.
function channel.renew_head(key, limits, since)
  local position, total = channel.read_head(key)
  local ttl_ms = channel.head_ms(limits)
  if position == 0 and since >= channel.quiet_since(total) and (total == 0 or since < -total) then
    redis.call('SET', key, pack('>ddd', 0, -since, 0), 'PX', call.decimal(ttl_ms))
  elseif position + total ~= 0 and redis.call('PTTL', key) < ttl_ms - RENEW_AFTER_MS then
    redis.call('PEXPIRE', key, call.decimal(ttl_ms))
    if limits.ack_wait then
      redis.call('PEXPIRE', key:sub(1, -#'head' - 1) .. 'acks', call.decimal(ttl_ms))
    end
  end
  return position, total
end

return channel
