-- Members and counts. `held:WORKER` lists what each worker contributes, so that it can be undone.
-- A departure waits in `leaving` until its grace has passed.

local wanted = {}
local transitions = {}

-- Reads the arguments that redis_changes_describe() adds.
local function take_wishes()
  wanted = { transitions = take() == '1', counts = take() == '1', grace_ms = take(), offline_ms = take() }
end

local function members_key(channel)
  return own('members:' .. channel)
end

local function subscribers(channel)
  return redis.call('HGET', own('counts'), channel) or '0'
end

-- A member's record is the number of workers that seat the user, then the user's info.
local function split_number(record)
  local space = record:find(' ', 1, true)
  return record:sub(1, space - 1), record:sub(space + 1)
end

-- Appends the number of members, then each one's id and info. Returns about how many bytes.
local function push_members(values, channel)
  local stored, bytes = redis.call('HGETALL', members_key(channel)), 0
  values[#values + 1] = #stored / 2
  for i = 1, #stored, 2 do
    local _, info = split_number(stored[i + 1])
    values[#values + 1] = stored[i]
    values[#values + 1] = info
    bytes = bytes + #stored[i] + #info
  end
  return bytes
end

local function with_transitions(values)
  for _, value in ipairs(transitions) do
    values[#values + 1] = value
  end
  return values
end

-- Neither a channel's name nor a user's id holds a line feed.
local function departure(kind, channel, user)
  return kind .. '\n' .. channel .. '\n' .. user
end

local function arrive(kind, departure_kind, channel, user, quietly)
  if wanted.transitions
    and redis.call('ZREM', own('leaving'), departure(departure_kind, channel, user)) == 0
    and not quietly then
    push(transitions, kind, channel, user, '0')
  end
end

local function depart(kind, channel, user)
  if not wanted.transitions then
    return
  end
  local grace_ms = starts(channel, '#online-') and wanted.offline_ms or wanted.grace_ms
  if grace_ms == '0' then
    push(transitions, kind, channel, user, '0')
  else
    redis.call('ZADD', own('leaving'), decimal(now() + grace_ms * 1000), departure(kind, channel, user))
  end
end

-- Reports the departures whose grace has passed, up to `limit`. Returns whether it took that many.
local function take_departures(limit)
  local due = redis.call('ZRANGEBYSCORE', own('leaving'), '-inf', decimal(now()), 'LIMIT', '0', limit)
  for _, entry in ipairs(due) do
    local kind, channel, user = entry:match('^([^\n]*)\n([^\n]*)\n(.*)$')
    push(transitions, kind, channel, user, '0')
  end
  if #due > 0 then
    redis.call('ZREM', own('leaving'), unpack(due))
  end
  return #due == limit
end

local function add_subscribers(channel, change, quietly)
  local total = redis.call('HINCRBY', own('counts'), channel, change)
  if total <= 0 then
    total = 0
    redis.call('HDEL', own('counts'), channel)
  elseif total == change then
    arrive('occupied', 'vacated', channel, '', quietly)
  end
  if wanted.counts and not starts(channel, 'presence-') then
    notify(live_name(channel, rule_for(channel)), { 'count', total })
    if wanted.transitions and not quietly then
      push(transitions, 'counted', channel, '', total)
    end
  end
  if total == 0 then
    depart('vacated', channel, '')
  end
end

local function add_member(channel, user, info, quietly)
  local record = redis.call('HGET', members_key(channel), user)
  if record then
    local workers, first_info = split_number(record)
    redis.call('HSET', members_key(channel), user, (workers + 1) .. ' ' .. first_info)
  else
    redis.call('HSET', members_key(channel), user, '1 ' .. info)
    notify(live_name(channel, rule_for(channel)), { 'added', user, info })
    arrive('added', 'removed', channel, user, quietly)
  end
end

local function remove_member(channel, user)
  local workers, info = split_number(redis.call('HGET', members_key(channel), user) or '1 ')
  if workers ~= '1' then
    redis.call('HSET', members_key(channel), user, (workers - 1) .. ' ' .. info)
  else
    redis.call('HDEL', members_key(channel), user)
    notify(live_name(channel, rule_for(channel)), { 'removed', user })
    depart('removed', channel, user)
  end
end
