-- A worker's heartbeat: renews its lease, settles the rules, and tells it what needs doing.
-- Arguments: wishes; the lease's length; whether this starts a new round; the `clock` last seen;
-- the batches sent, if recording; whether a successor is wanted.

local MAX_DEPARTURES = 500

take_wishes()
local lease = take() * 1000
local enrolling, seen_clock, batch, resigning = take() == '1', take(), take(), take() == '1'
local epoch, clock, rules_version = unpack(redis.call('HMGET', app.key, 'epoch', 'clock', 'rules_version'))

local function globs()
  local list = {}
  for i, rule in ipairs(settings().history) do
    list[i] = rule.glob
  end
  return fields(list)
end

local function install_rules(version)
  local old_globs = globs()
  app.rules, rules_version = caller.rules, version
  redis.call('HSET', app.key, 'rules', app.rules, 'rules_version', version)
  if globs() ~= old_globs then
    appoint('')
  end
  notify(own('workers'), { 'rules', version, app.rules })
end

local function recorder_status()
  local state = office()
  if batch ~= '' and may_record(state, batch) then
    account_for(state, batch)
    if resigning and redis.call('HSETNX', app.key, 'successor', '') == 1 then
      poke()
    end
  end
  if state.holder == caller.inbox then
    return 'mine'
  elseif not is_alive(state) then
    return 'vacant'
  elseif state.successor == caller.inbox then
    return 'promised'
  end
  return state.successor == '' and 'offered' or 'held'
end

-- A worker that has just started brings the rules; any other only restores those it follows.
if caller.rules_version == '0' then
  if caller.rules ~= app.rules then
    install_rules(stamp_after(rules_version))
  end
elseif tonumber(caller.rules_version) > tonumber(rules_version) then
  install_rules(caller.rules_version)
end

if tonumber(clock) < tonumber(seen_clock) then
  -- Redis has been rolled back.
  epoch = stamp_after(epoch)
  redis.call('HSET', app.key, 'epoch', epoch)
  appoint('')
  raise_generation()
end
if now() - clock > lease / 2 then
  -- No worker has been heard, so all leases lapsed together: each gets time to be renewed.
  redis.call('HSET', app.key, 'calm_at', decimal(now() + lease))
end
clock = stamp_after(math.max(clock, seen_clock))
redis.call('HSET', app.key, 'clock', clock)

-- A late command from a link that the worker has given up must not undo its newer round.
if enrolling and tonumber(caller.round) > tonumber(redis.call('HGET', own('rounds'), caller.worker) or 0) then
  redis.call('HSET', own('rounds'), caller.worker, caller.round)
end
local enrolled = is_enrolled()
if enrolled and redis.call('ZADD', own('leases'), decimal(now() + lease), caller.worker) == 1 then
  poke()
end

local status = recorder_status()
local expired = now() >= office().calm_at
  and redis.call('ZRANGEBYSCORE', own('leases'), '-inf', decimal(now()), 'LIMIT', '0', '1')[1]
local more = wanted.transitions and not resigning and take_departures(MAX_DEPARTURES)

answer(with_transitions({
  rules_version, rules_version == caller.rules_version and '' or app.rules,
  epoch, app.generation, clock, enrolled and 1 or 0, redis.call('ZCARD', own('leases')),
  status, listeners(own('workers')), expired or '', more and 1 or 0,
}))
