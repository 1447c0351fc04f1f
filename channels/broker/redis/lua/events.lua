-- A worker's operations on events. Each event or channel comes with a *form*, which envelope.c writes:
-- the origin, how the channel is stored, its limits, and on a state the key.

local call, channel = import('call'), import('channel')
local events = {}

local STORES = { 'history', 'state', 'state' }
local STATE_WITH_KEY, FORM_BYTES = 3, 34
local BREAK, REFUSED, CLEARED = 3, 5, 6
local IDEMPOTENCY_MS = '600000'
local NO_ROOM = -1
local STALE_AFTER = 1000000

local last_form, origin, store, limits, key

local function read_form(form)
  if form ~= last_form then
    local kind, count, age_ms, bytes, ack_wait_ms
    origin, kind, count, age_ms, bytes, ack_wait_ms = struct.unpack('>BBdddd', form)
    store = STORES[kind] and import(STORES[kind])
    limits = store and channel.limits(count, age_ms, bytes, ack_wait_ms)
    key = kind == STATE_WITH_KEY and form:sub(FORM_BYTES + 1) or nil
    last_form = form
  end
end

-- Returns the position, or 0 and how many workers listen if it is not stored, or NO_ROOM.
local function publish_one(name, form, payload)
  read_form(form)
  if call.flush and (not store or store.HEAD ~= 'head') then
    call.flush()
  end
  if not store then
    return 0, channel.relay(name, origin, payload)
  end
  return store.store(name, limits, origin, payload, key) or NO_ROOM
end

-- The usual call: one event of a stored channel. Returns its position, or NO_ROOM.
function events.store(name, form, payload)
  return call.refusal() or publish_one(name, form, payload)
end

-- Publishes events, all or none. After `once`, an idempotency key or nothing, come each one's channel,
-- form and payload. Returns how many workers listen to the first, if it is not stored; then each one's
-- position.
function events.publish(once)
  local arguments, first, outcomes = ARGV, call.first + 1, { 0, 0 }
  local once_key = once ~= '' and import('slot').key('once:' .. once)
  local earlier = once_key and redis.call('GET', once_key)
  local writes = once_key
  for i = first + 1, call.last, 3 do
    writes = writes or arguments[i]:byte(2) ~= 0
  end
  if writes and not earlier and call.refusal() then
    return call.refusal()
  end

  local is_news = false
  for i = 1, (call.last - call.first) / 3 do
    local at = first + 3 * (i - 1)
    local position, listeners = earlier and #earlier >= 8 * i and struct.unpack('>d', earlier, 8 * i - 7) or 0, nil
    if not earlier or position == NO_ROOM then
      is_news = true
      position, listeners = publish_one(arguments[at], arguments[at + 1], arguments[at + 2])
    end
    outcomes[1], outcomes[i + 1] = i == 1 and listeners or outcomes[1], position
  end
  if once_key and is_news then
    -- The events come first: a key without them would turn the retry into a loss.
    if call.flush then
      call.flush()
    end
    local packed = {}
    for i = 2, #outcomes do
      packed[i - 1] = struct.pack('>d', outcomes[i])
    end
    redis.call('SET', once_key, table.concat(packed), 'PX', IDEMPOTENCY_MS)
  end
  return outcomes
end

-- Stores what a recorder on the shard `home` heard by plain PUBLISH: each event's serial, channel, form
-- and payload. All that listen there give an event the same serial, so none is stored twice.
-- `known_at` is the latest tick that the recorder has heard.
function events.record(home, known_at)
  if call.refusal() then
    return call.refusal()
  end
  local arguments, tick, number = ARGV, 0, 0
  local recorded = redis.call('HGET', call.record, 'recorded')
  if recorded and recorded:sub(17) == home then
    tick, number = struct.unpack('>dd', recorded)
  elseif call.now() - known_at > STALE_AFTER and import('slot').epoch() > tonumber(known_at) then
    return redis.error_reply('ERR the call was delayed, and a standby may have stored these before a flush')
  end
  local latest
  for i = call.first + 2, call.last, 4 do
    local its_tick, its_number = struct.unpack('>dd', arguments[i])
    if its_tick > tick or (its_tick == tick and its_number > number) then
      latest = arguments[i]
      if publish_one(arguments[i + 1], arguments[i + 2], arguments[i + 3]) == NO_ROOM then
        store.store(arguments[i + 1], limits, REFUSED, '')
      end
    end
  end
  if latest then
    if call.flush then
      call.flush()
    end
    redis.call('HSET', call.record, 'recorded', latest .. home)
  end
end

-- Tells a channel's subscribers that an event was lost, and if it can, those who resume.
function events.mark_loss(name, form)
  read_form(form)
  if store and not call.refusal() then
    store.store(name, limits, BREAK, '')
  else
    channel.relay(name, BREAK, '')
  end
end

function events.clear(name, form)
  read_form(form)
  import('slot').must_write()
  store.clear(name, limits, CLEARED)
end

-- Returns the time, the slot's epoch, the head's position or 0, since when the channel is known to be
-- quiet or intact, the entries, and whether a state has more.
function events.read(name, form, since, last, limit, max_bytes, evicts)
  read_form(form)
  if evicts == '1' then
    import('slot').heed_evictions()
  end
  local position, known_since, page, has_more =
    store.read(name, limits, tonumber(since), tonumber(last), tonumber(limit), tonumber(max_bytes))
  return { call.now(), import('slot').epoch(), position, known_since, table.concat(page), has_more and 1 or 0 }
end

-- A user's position in a history, or 0, and how many events follow it.
function events.read_ack(name, user, form)
  read_form(form)
  local position = import('receipts').position(name, user)
  return { position, store.count_after(name, limits, position) }
end

-- Where a channel stands. It starts as the result of read(), and ends with the count of subscribers,
-- the version of the members, and each one's id and info. For `held_id`, see channel.renew_head().
function events.snapshot(name, form, held_id, wants_count, wants_members, evicts)
  read_form(form)
  local slot, position, total = import('slot'), 0, 0
  if store or wants_members == '1' then
    slot.must_write()
  end
  if store and evicts == '1' then
    slot.heed_evictions()
  end
  if store then
    position, total = channel.renew_head(channel.base(name) .. store.HEAD, limits, tonumber(held_id))
  end
  local result = { call.now(), store and slot.epoch() or 0, position, channel.quiet_since(total), 0, 0 }
  if wants_count == '1' then
    result[5] = import('presence').subscribers(name)
  end
  if wants_members == '1' then
    result[6] = tonumber(redis.call('HGET', call.record, 'version')) or 0
    result[7] = import('presence').members(name)
  end
  return result
end

return events
