-- A channel's history: a stream of entries, and a head that outlives them.

local HEAD_EXTRA_MS = 24 * 3600 * 1000
local TIDY_PERIOD = 1000000
local MAX_UNUSED_HEADS = 250000
-- Breaks are stored beyond the rule's count, so that they push no event out.
local MAX_EXTRA_BREAKS = 1000

local function head_key(channel)
  return app.prefix .. '!head:' .. channel
end

local function stream_key(channel)
  return app.prefix .. '!events:' .. channel
end

-- `total` counts the payload bytes ever stored, and an entry's `offset` is the total before it.
-- `floor` is at most the oldest entry's offset.
local function read_head(key)
  local record = redis.call('GET', key)
  if record then
    local position, generation, total, floor = record:match('^(%d+) (%d+) (%d+) (%d+)$')
    return { position = position, generation = generation, total = total, floor = floor }
  end
end

local function write_head(key, head, ...)
  redis.call('SET', key, head.position .. ' ' .. head.generation .. ' ' .. head.total .. ' ' .. head.floor, ...)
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

-- A message in an envelope, up to its payload. One envelope may hold several.
local function message_header(origin, position, previous, payload)
  return ('%d:%s%d:%s%d:%s%d:'):format(#origin, origin, #position, position, #previous, previous, #payload)
end

-- Numbers and stores one entry, and returns its position. close_history() publishes it.
local function append(history, origin, payload)
  local head, news = history.head, history.news
  local previous, previous_time = head.position, history.time
  local time = math.max(now(), previous_time + 1)
  local position = decimal(time)
  local id = position .. '-0'

  -- The usual lone event is trimmed for as it is added. Other trimming waits for close_history(),
  -- which sees to the age only if the stream is new and once each period.
  if news[1] or origin == 'break' or time - time % TIDY_PERIOD > previous_time
    or not redis.call('XADD', history.stream, 'NOMKSTREAM', 'MAXLEN', history.rule.events_text, id,
      'previous', previous, 'origin', origin, 'offset', head.total, 'payload', payload) then
    history.needs_tidying = true
    redis.call('XADD', history.stream, id,
      'previous', previous, 'origin', origin, 'offset', head.total, 'payload', payload)
  end
  history.time, history.total, history.last_origin = time, history.total + #payload, origin
  head.position, head.total = position, decimal(history.total)
  news[#news + 1] = message_header(origin, position, previous, payload)
  news[#news + 1] = payload
  return position
end

-- Makes the head if there is none. If it is from another generation, events may have gone
-- unrecorded, and a break says so. close_history() must follow.
local function open_history(channel, rule)
  if not rule.events_text then
    rule.events_text, rule.head_ms_text = decimal(rule.events), decimal(rule.age_ms + HEAD_EXTRA_MS)
  end
  local key = head_key(channel)
  local history = {
    channel = channel,
    rule = rule,
    key = key,
    stream = stream_key(channel),
    live = live_name(channel, rule),
    head = read_head(key),
    news = {},
    -- The head's position and total, as numbers.
    time = 0,
    total = 0,
  }
  if not history.head then
    redis.call('DEL', history.stream)
    history.head = { position = decimal(now()), generation = app.generation, total = '0', floor = '0' }
    history.is_new = true
  end
  history.time, history.total = tonumber(history.head.position), tonumber(history.head.total)
  if history.head.generation ~= app.generation then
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
  while history.total - head.floor > history.rule.bytes do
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
      local head = read_head(head_key(oldest))
      if head and head.total == '0' then
        if oldest == channel or listeners(live_name(oldest, true)) > 0 then
          redis.call('RPUSH', queue, oldest)
        else
          redis.call('DEL', head_key(oldest), stream_key(oldest))
        end
      end
    end
  end
  redis.call('PEXPIRE', queue, HEAD_EXTRA_MS)
end

local function close_history(history)
  local rule, ends_in_event = history.rule, history.last_origin and history.last_origin ~= 'break'
  if history.needs_tidying then
    redis.call('XTRIM', history.stream, 'MAXLEN',
      ends_in_event and rule.events_text or decimal(rule.events + MAX_EXTRA_BREAKS))
    trim_by_age(history)
    redis.call('PEXPIRE', history.stream, decimal(rule.age_ms + TIDY_PERIOD / 1000))
  end
  if ends_in_event then
    trim_by_bytes(history)
  end
  write_head(history.key, history.head, 'PX', rule.head_ms_text)
  if history.last_origin then
    redis.call('PUBLISH', history.live, MAGIC .. table.concat(history.news))
  elseif history.is_new then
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
  if not is_internal(channel) then
    origin, payload = bounded(origin, payload)
  end
  if origin == 'backend' and not rule and not starts(payload, MAGIC) then
    redis.call('PUBLISH', live_name(channel), payload)
  else
    redis.call('PUBLISH', live_name(channel, rule), MAGIC .. message_header(origin, '0', '0', payload) .. payload)
  end
end
