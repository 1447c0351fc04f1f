-- The start of every script: an app's record and rules, its names, and the envelope.
-- docs/redis.md describes the stored layout. Times are in microseconds.

local LAYOUT = 1
local MAGIC = '\255\254cr'
local HASH_SIGN = 35
local USER_CHANNEL = '#server-to-user-'

local app

-- Lua's own conversion is slow and keeps only 14 digits, and %d may hold only 32 bits.
local function decimal(number)
  if number < 1e9 then
    return ('%d'):format(number)
  end
  local low = number % 1e9
  return ('%d%09d'):format((number - low) / 1e9, low)
end

-- Strings and whole numbers, in the form that envelope.h reads.
local function fields(values)
  local parts = {}
  for i = 1, #values do
    local text = type(values[i]) == 'number' and decimal(values[i]) or values[i]
    parts[i] = ('%d:'):format(#text) .. text
  end
  return table.concat(parts)
end

local function push(list, ...)
  for _, value in ipairs({ ... }) do
    list[#list + 1] = value
  end
end

local function notify(redis_channel, values)
  redis.call('PUBLISH', redis_channel, MAGIC .. fields(values))
end

local function listeners(redis_channel)
  return redis.call('PUBSUB', 'NUMSUB', redis_channel)[2]
end

local function starts(text, start)
  return text:sub(1, #start) == start
end

-- No channel name starts with `!`.
local function own(name)
  return app.prefix .. '!' .. name
end

local function now()
  if not app.now then
    local time = redis.call('TIME')
    app.now = time[1] * 1000000 + time[2]
  end
  return app.now
end

-- A stamp that differs from `old` and, like it, from any that a flush or a rollback erased.
local function stamp_after(old)
  return decimal(math.max(now(), (tonumber(old) or 0) + 1))
end

-- False if Redis holds no record of the app.
local function load_app(prefix)
  local key = prefix .. '!app'
  local stored = redis.call('HMGET', key, 'layout', 'generation', 'rules')
  app = { prefix = prefix, key = key, generation = stored[2], rules = stored[3] }
  if stored[1] and tonumber(stored[1]) ~= LAYOUT then
    error(redis.error_reply('LAYOUT the data under ' .. prefix .. ' has layout ' .. stored[1]
      .. ', from a newer crier; this one knows layout ' .. LAYOUT .. ' and leaves it alone'))
  end
  return stored[1] and true
end

-- A function's variables outlive its call, so there the rules are decoded only when they change.
local decoded_text, decoded

local function settings()
  if decoded_text ~= app.rules then
    decoded, decoded_text = cjson.decode(app.rules), app.rules
  end
  return decoded
end

local function glob_matches(glob, text)
  local star = glob:find('*', 1, true)
  if not star then
    return glob == text
  end
  if text:sub(1, star - 1) ~= glob:sub(1, star - 1) then
    return false
  elseif star == #glob then
    return true
  end
  local at = star
  while true do
    local from = star + 1
    star = glob:find('*', from, true)
    if not star then
      local tail_at = #text - (#glob - from)
      return tail_at >= at and text:sub(tail_at) == glob:sub(from)
    end
    local _, last = text:find(glob:sub(from, star - 1), at, true)
    if not last then
      return false
    end
    at = last + 1
  end
end

local function is_internal(channel)
  return channel:byte() == HASH_SIGN and not starts(channel, USER_CHANNEL)
end

local function rule_for(channel)
  if not is_internal(channel) then
    for _, rule in ipairs(settings().history) do
      if glob_matches(rule.glob, channel) then
        return rule
      end
    end
  end
end

-- Where workers listen for a channel. They hear only the numbered copies of a history channel.
local function live_name(channel, rule)
  return (rule or is_internal(channel)) and app.prefix .. '!live:' .. channel or app.prefix .. channel
end
