-- A channel's history: a list of entries, and a head that outlives them. The head has the latest
-- position; the `total` of payload bytes ever stored, which is the next entry's offset; and a `floor`
-- that is at most the oldest entry's offset. The list is trimmed only now and then, so a read applies
-- the limits again.

local call, channel = import('call'), import('channel')
local pack, unpack_struct, command = struct.pack, struct.unpack, redis.call
local history = { HEAD = 'head' }

local BREAK, HEADER_BYTES = 3, 30
local MAX_PENDING = 1000

-- `crier_publish` stores while no worker watches, so it marks each channel's first entry since the
-- server's start, by a fraction in the previous position. chain.c can then place a rollback's gap.
local serving_since, START_MARK = call.serving_since or 0, 0.5

local function header_at(list, index)
  return unpack_struct('>xBddd', command('LINDEX', list, index))
end

-- The first index from `low` to `high` - 1 whose entry passes `test`, or else `high`. Most searches
-- end near the start.
local function search(list, low, high, test)
  local middle = low
  while low < high do
    if test(header_at(list, middle)) then
      high = middle
    else
      low = middle + 1
    end
    middle = math.floor((low + high) / 2)
  end
  return low
end

-- The index of the oldest entry within the limits that follows `since`. The newest always fits.
local function first_held(list, length, total, limits, since)
  local after = math.max(call.now() - limits.age, since)
  return search(list, math.max(0, length - limits.events), length, function(_, position, _, offset)
    return position > after and total - offset <= limits.bytes or nil
  end)
end

local function first_kept(list, length, latest, total, limits, since)
  local first = first_held(list, length, total, limits, since)
  local keeps_newest = latest > since and latest > call.now() - limits.age
  return keeps_newest and math.min(first, math.max(length - 1, 0)) or first
end

-- Returns the new floor.
local function tidy(list, length, latest, total, limits)
  local first = math.min(length - 1, first_kept(list, length, latest, total, limits, 0))
  if first > 0 then
    command('LTRIM', list, first, '-1')
  end
  local _, _, _, floor = header_at(list, 0)
  return floor
end

-- The open history. Events that follow each other on one channel are written together.
local name, limits, base, head_key, position, total, floor, opened_at
local entries, pending = {}, 0

-- Stores its new entries, and returns them for the caller to publish.
function history.close()
  local count, list = pending, base .. 'events'
  local length, text
  pending, name, call.flush = 0, nil, nil
  if count == 1 then
    text = entries[1]
    length = command('RPUSH', list, text)
  else
    text = table.concat(entries, '', 1, count)
    length = command('RPUSH', list, unpack(entries, 1, count))
  end
  local is_new_period = position - position % limits.period > opened_at
  if length > limits.events + limits.events / 16 then
    command('LTRIM', list, call.decimal(length - limits.events), '-1')
    length = limits.events
  end
  if (is_new_period and length > count) or total - floor > limits.bytes + limits.bytes / 16 then
    floor = tidy(list, length, position, total, limits)
  end
  local head = pack('>ddd', position, total, floor)
  if is_new_period or length == count then
    if not limits.head_ms then
      limits.head_ms = call.decimal(channel.head_ms(limits))
      limits.list_ms = call.decimal((limits.age + limits.period) / 1000)
    end
    command('PEXPIRE', list, limits.list_ms)
    command('SET', head_key, head, 'PX', limits.head_ms)
    if limits.ack_wait then
      command('PEXPIRE', base .. 'acks', limits.head_ms)
    end
  else
    command('SET', head_key, head, 'KEEPTTL')
  end
  return text
end

local function flush()
  local live = call.prefix .. name
  command('SPUBLISH', live, history.close())
end

-- `head` is what the head's key holds.
function history.open(channel_name, channel_limits, channel_base, channel_head_key, head)
  name, limits, base, head_key = channel_name, channel_limits, channel_base, channel_head_key
  pending, call.flush = 0, flush
  if head then
    position, total, floor = unpack_struct('>ddd', head)
  else
    position, total, floor = 0, 0, 0
    command('DEL', base .. 'events')
  end
  opened_at = position
end

-- Numbers an event of the open history, and returns its position. call.flush() stores and publishes it.
function history.add(origin, payload)
  local now, previous = call.now(), position
  if previous == 0 then
    previous, total = -channel.quiet_since(total), 0
  end
  if position < serving_since then
    previous = previous + START_MARK
  end
  position, pending = now > position and now or position + 1, pending + 1
  entries[pending] = pack('>BBdddI4', 255, origin, position, previous, total, #payload) .. payload
  total = total + #payload
  if limits.ack_wait and origin ~= BREAK then
    import('receipts').await(name, position, limits.ack_wait)
  end
  return position
end

function history.store(channel_name, channel_limits, origin, payload)
  if channel_name ~= name or pending == MAX_PENDING or not call.flush then
    if call.flush then
      flush()
    end
    local channel_base = channel.base(channel_name)
    local key = channel_base .. 'head'
    history.open(channel_name, channel_limits, channel_base, key, command('GET', key))
  end
  return history.add(origin, payload)
end

function history.clear(channel_name, _, origin)
  command('DEL', channel.base(channel_name) .. 'events')
  channel.relay(channel_name, origin, '')
end

function history.count_after(channel_name, channel_limits, since)
  local channel_base = channel.base(channel_name)
  local latest, latest_total = channel.read_head(channel_base .. 'head')
  local length = command('LLEN', channel_base .. 'events')
  return length - first_kept(channel_base .. 'events', length, latest, latest_total, channel_limits, since)
end

-- The index from which `count` events remain. A break is no event.
local function start_of_last(list, first, length, count)
  while count > 0 and length > first do
    local from = math.max(first, length - math.min(count, 64))
    for _, entry in ipairs(command('LRANGE', list, from, length - 1)) do
      count = count - (entry:byte(2) == BREAK and 0 or 1)
    end
    length = from
  end
  return length
end

-- Returns the head's position, since when the channel has been quiet, and the entries.
function history.read(channel_name, channel_limits, since, last, limit, max_bytes)
  local channel_base = channel.base(channel_name)
  local list = channel_base .. 'events'
  local latest, latest_total = channel.read_head(channel_base .. 'head')
  local page, bytes = {}, 0
  if latest > since then
    local length = command('LLEN', list)
    local at = first_kept(list, length, latest, latest_total, channel_limits, since)
    if since == 0 and last > 0 and last < length - at then
      at = start_of_last(list, at, length, last)
    end
    -- Entries may be large, so each step fetches only a few more than have proved to fit.
    while at < length and #page < limit and bytes <= max_bytes do
      local step = math.min(limit - #page, #page + 8)
      for _, entry in ipairs(command('LRANGE', list, at, at + step - 1)) do
        if bytes <= max_bytes then
          page[#page + 1], bytes = entry, bytes + #entry - HEADER_BYTES
        end
      end
      at = at + step
    end
  end
  return latest, channel.quiet_since(latest_total), page
end

return history
