-- Sets a worker's counts and members. Every change states the outcome, so repeating it is harmless.
-- Arguments: wishes; the epoch that the worker knew; then for each change its verb, the channel,
-- the user or count, and the user's info. A verb that ends in `again` restores what was there.
-- Answer: whether the worker is enrolled, then transitions.

take_wishes()
local data_was_lost = take() ~= redis.call('HGET', app.key, 'epoch')
local enrolled = is_enrolled()
local held = own('held:' .. caller.worker)

local function set_count(channel, count, quietly)
  local _, before = split_number(redis.call('HGET', held, channel) or '0 0')
  if count == '0' then
    redis.call('HDEL', held, channel)
  else
    redis.call('HSET', held, channel, caller.round .. ' ' .. count)
  end
  if count ~= before then
    add_subscribers(channel, count - before, quietly)
  end
end

local function apply(verb, channel, subject, info)
  local quietly = data_was_lost and verb:sub(-5) == 'again'
  if starts(verb, 'count') then
    set_count(channel, subject, quietly)
  elseif starts(verb, 'join') then
    if redis.call('HSET', held, channel .. '\n' .. subject, caller.round .. ' 1') == 1 then
      add_member(channel, subject, info, quietly)
    end
  elseif redis.call('HDEL', held, channel .. '\n' .. subject) == 1 then
    remove_member(channel, subject)
  end
end

-- The arrival was reported, so the departure must be, though Redis has forgotten it.
local function report_forgotten(verb, channel, subject)
  if verb == 'leave' then
    if redis.call('HEXISTS', members_key(channel), subject) == 0 then
      depart('removed', channel, subject)
    end
  elseif verb == 'count' and subject == '0' and subscribers(channel) == '0' then
    depart('vacated', channel, '')
  end
end

for verb in take do
  local channel, subject, info = take(), take(), take()
  if data_was_lost then
    report_forgotten(verb, channel, subject)
  end
  if enrolled then
    apply(verb, channel, subject, info)
  end
end
answer(with_transitions({ enrolled and 1 or 0 }))
