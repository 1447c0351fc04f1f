-- The start of every script that a worker calls: who is calling, and how to answer.
-- KEYS[1] is the app's record, and calls.c sends the first arguments.

local taken = 0

-- The next argument, or nil.
local function take()
  taken = taken + 1
  return ARGV[taken]
end

local caller = { inbox = take(), round = take(), call = take(), rules_version = take(), rules = take() }

local function worker_of(inbox)
  return inbox:match('^[^.]*')
end

caller.worker = worker_of(caller.inbox)

-- Makes every worker look at the app's record now, not at its next heartbeat.
local function poke()
  notify(own('workers'), { 'poke' })
end

-- Reaches the caller in order with the messages of its channels.
local function answer(values)
  redis.call('PUBLISH', own('inbox:' .. caller.inbox),
    MAGIC .. fields({ 'answer', caller.call }) .. fields(values))
end

-- Whether the caller's members and counts are held under its lease.
local function is_enrolled()
  return redis.call('HGET', own('rounds'), caller.worker) == caller.round
end

if not load_app(KEYS[1]:sub(1, -#'!app' - 1)) then
  local stamp = stamp_after()
  app.generation, app.rules = stamp, caller.rules
  redis.call('HSET', app.key, 'layout', LAYOUT, 'epoch', stamp, 'generation', stamp, 'clock', stamp,
    'rules', caller.rules, 'rules_version', caller.rules_version == '0' and stamp or caller.rules_version)
  poke()
end
