-- A channel's history: a stream of entries, and a head that outlives them.

local HEAD_EXTRA_MS = 24 * 3600 * 1000
local MAX_UNUSED_HEADS = 250000
-- Breaks are stored beyond the rule's count, so that they push no event out.
local MAX_EXTRA_BREAKS = 1000

local function head_key(channel)
  return own('head:' .. channel)
end

-- `total` counts the payload bytes ever stored, and an entry's `offset` is the total before it.
-- `floor` is at most the oldest entry's offset.
local function read_head(channel)
  local record = redis.call('GET', head_key(channel))
  if record then
    local position, generation, total, floor = record:match('^(%d+) (%d+) (%d+) (%d+)$')
    return { position = position, generation = generation, total = total, floor = floor }
  end
end

local function write_head(channel, head, ...)
  redis.call('SET', head_key(channel),
    head.position .. ' ' .. head.generation .. ' ' .. head.total .. ' ' .. head.floor, ...)
end

local function decode_entry(entry)
  local values = entry[2]
  return {
    position = entry[1]:match('^%d+'),
    previous = values[2],
    origin = values[4],
    offset = values[6],
    payload = values[8],
  }
end

local function bounded(origin, payload)
  if #payload > settings().max_payload_bytes then
    return 'oversized', ''
  end
  return origin, payload
end

-- Numbers, stores and publishes one entry, and returns its position.
local function append(history, origin, payload)
  local head, rule = history.head, history.rule
  local previous = head.position
  head.position = decimal(math.max(now(), previous + 1))
  redis.call('XADD', history.stream, 'MAXLEN',
    origin == 'break' and decimal(rule.events + MAX_EXTRA_BREAKS) or history.max_events,
    head.position .. '-0', 'previous', previous, 'origin', origin, 'offset', head.total, 'payload', payload)
  head.total = decimal(head.total + #payload)
  history.last_origin = origin
  notify(history.live, { origin, head.position, previous, payload })
  return head.position
end

-- Makes the head if there is none. If it is from another generation, events may have gone
-- unrecorded, and a break says so. close_history() must follow.
local function open_history(channel, rule)
  local history = {
    channel = channel,
    rule = rule,
    max_events = decimal(rule.events),
    stream = own('events:' .. channel),
    live = live_name(channel, rule),
    head = read_head(channel),
  }
  if not history.head then
    redis.call('DEL', history.stream)
    history.head = { position = decimal(now()), generation = app.generation, total = '0', floor = '0' }
    history.is_new = true
  elseif history.head.generation ~= app.generation then
    history.head.generation = app.generation
    append(history, 'break', '')
  end
  return history
end

local function trim_by_age(history)
  redis.call('XTRIM', history.stream, 'MINID', decimal(math.max(0, now() - history.rule.age_ms * 1000)))
end

-- The newest entry always stays.
local function trim_by_bytes(history)
  local head, keep = history.head, nil
  while head.total - head.floor > history.rule.bytes do
    local entry = redis.call('XRANGE', history.stream, keep and '(' .. keep or '-', '+', 'COUNT', '1')[1]
    if not entry then
      break
    end
    keep, head.floor = entry[1], decode_entry(entry).offset
  end
  if keep then
    redis.call('XTRIM', history.stream, 'MINID', keep)
  end
end

-- Merely subscribing makes a head, so only so many are kept that have no event and no listener.
local function limit_unused_heads(channel)
  local queue = own('unused')
  if redis.call('RPUSH', queue, channel) > MAX_UNUSED_HEADS then
    for _, oldest in ipairs(redis.call('LPOP', queue, '2')) do
      local head = read_head(oldest)
      if head and head.total == '0' then
        if oldest == channel or listeners(live_name(oldest, true)) > 0 then
          redis.call('RPUSH', queue, oldest)
        else
          redis.call('DEL', head_key(oldest), own('events:' .. oldest))
        end
      end
    end
  end
  redis.call('PEXPIRE', queue, HEAD_EXTRA_MS)
end

local function close_history(history)
  if history.last_origin then
    trim_by_age(history)
    if history.last_origin ~= 'break' then
      trim_by_bytes(history)
    end
    redis.call('PEXPIRE', history.stream, decimal(history.rule.age_ms))
  end
  write_head(history.channel, history.head, 'PX', decimal(history.rule.age_ms + HEAD_EXTRA_MS))
  if history.is_new and not history.last_origin then
    limit_unused_heads(history.channel)
  end
end

local function store(channel, rule, origin, payload)
  local history = open_history(channel, rule)
  local position = append(history, bounded(origin, payload))
  close_history(history)
  return position
end

-- Publishes without storing. On a plain channel a backend's event is just what PUBLISH would send.
local function relay(channel, rule, origin, payload)
  origin, payload = bounded(origin, payload)
  if origin == 'backend' and not rule and not starts(payload, MAGIC) then
    redis.call('PUBLISH', live_name(channel), payload)
  else
    notify(live_name(channel, rule), { origin, '0', '0', payload })
  end
end
