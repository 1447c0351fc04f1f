-- A worker's heartbeat on one shard. It renews the worker's lease, and keeps the shard's record: the
-- merged rules, the gaps, and who records. What all workers must know goes out on `workers`, in order
-- with the events.

local call, slot = import('call'), import('slot')
local decimal, now = call.decimal, call.now()
local heartbeat = {}

local LAYOUT = '2'
local NUMBERS = { 'epoch', 'lost_at', 'narrowed_at', 'version', 'clock', 'resumed_at', 'recorded', 'rules_changed_at', 'keep_rules_until', 'reap',
  'gap_after' }
local TEXTS = { 'layout', 'server', 'gaps', 'rules', 'proposed', 'listeners', 'reaper' }

local record, leases, workers = slot.key('app'), slot.key('leases'), slot.key('workers')
local shard, stored = { covers = math.huge }, {}

local function load()
  local fields = redis.call('HGETALL', record)
  for i = 1, #fields, 2 do
    stored[fields[i]] = fields[i + 1]
  end
  for _, name in ipairs(NUMBERS) do
    shard[name] = tonumber(stored[name]) or 0
  end
  for _, name in ipairs(TEXTS) do
    shard[name] = stored[name] or ''
  end
end

local function save()
  local changes = {}
  local function note(name, text)
    if text ~= stored[name] then
      table.insert(changes, name)
      table.insert(changes, text)
    end
  end
  for _, name in ipairs(NUMBERS) do
    note(name, decimal(shard[name]))
  end
  for _, name in ipairs(TEXTS) do
    note(name, shard[name])
  end
  redis.call('HSET', record, unpack(changes))
end

local function describe()
  return table.concat({ decimal(shard.version), decimal(shard.epoch), decimal(shard.rules_changed_at),
    decimal(shard.lost_at), shard.gaps, shard.rules, shard.proposed }, '\n')
end

function shard.add_gap(...)
  shard.gaps, shard.has_news = import('gaps').add(shard.gaps, ...), true
end

-- A restart or a failover may roll writes back and leave every chain whole.
local function check_rollback(caller)
  local has_gone_back = shard.clock < caller.seen_clock
  if shard.layout == '' then
    shard.layout, shard.reap = LAYOUT, 1
    shard.rules, shard.keep_rules_until = caller.former_rules, caller.former_rules ~= '' and now + caller.lease or 0
  elseif (has_gone_back and shard.epoch > 0) or (caller.server ~= '' and shard.server ~= '' and caller.server ~= shard.server) then
    shard.epoch = math.max(now, shard.epoch + 1)
    shard.lost_at = shard.epoch
    shard.add_gap(caller.serving_since > shard.clock and caller.serving_since or now)
    shard.reap, shard.reaper = shard.reap + 1, ''
  end
  if shard.epoch == 0 then
    shard.epoch, shard.rules_changed_at, shard.has_news = now, now, true
  end
  -- Only a worker that knew the record before can tell a flush from a first start.
  if caller.seen_clock > 0 and caller.seen_clock < shard.epoch and shard.lost_at < shard.epoch then
    shard.lost_at, shard.has_news = shard.epoch, true
  end
  shard.server = caller.server
end

-- What the bus dropped lies somewhere among the events heard so far, so its gap follows them all.
local function mark_bus_break(caller)
  if caller.bus_breaks > 0 then
    shard.gap_after, shard.must_wake = shard.clock, true
  end
  if shard.gap_after > 0 and (shard.recorded >= shard.gap_after or not shard.is_recorded) then
    shard.gap_after = 0
    shard.add_gap(now)
  end
end

-- Returns whether the caller had a lease, and whether the workers or their rules have changed.
local function renew_lease(caller)
  local had_lease, has_changed = true, false
  if caller.is_leaving then
    redis.call('ZADD', leases, '0', call.worker)
  else
    had_lease = redis.call('ZADD', leases, decimal(now), call.worker) == 0
    has_changed = redis.call('HGET', workers, call.worker) ~= caller.rules
    if has_changed then
      redis.call('HSET', workers, call.worker, caller.rules)
    end
  end
  -- After a silence of all workers, each gets a lease's time to come back.
  local lapsed_before = now - shard.resumed_at > caller.lease and now - caller.lease or 0
  for _, worker in ipairs(redis.call('ZRANGEBYSCORE', leases, '0', decimal(lapsed_before))) do
    redis.call('ZREM', leases, worker)
    redis.call('HDEL', workers, worker)
    shard.reap, has_changed, shard.must_wake = shard.reap + 1, true, shard.must_wake or caller.is_leaving
  end
  return had_lease, has_changed
end

-- The rules are the distinct sets of the running workers. New ones are only proposed until every
-- listener's patterns cover them.
local function propose_rules()
  local sets, is_listed = {}, {}
  local running = table.concat(redis.call('HVALS', workers), '\t')
  local kept = (running == '' or shard.keep_rules_until > 0) and shard.rules or ''
  for set in (running .. '\t' .. kept):gmatch('[^\t]+') do
    sets[#sets + 1], is_listed[set] = not is_listed[set] and set or nil, true
  end
  table.sort(sets)
  local wanted = table.concat(sets, '\t')
  local proposed = wanted ~= shard.rules and wanted or ''
  if proposed ~= shard.proposed then
    shard.proposed, shard.rules_changed_at, shard.has_news = proposed, shard.clock, true
  end
end

local RULE = '("kind":"(%a+)","glob":"(.-)","events")'

-- A channel that comes back to a history or a state may find its old head there, which knows nothing of
-- the events in between.
local function mark_returning_channels()
  local is_marked = {}
  local function mark(rule, glob)
    if not is_marked[rule] then
      is_marked[rule] = true
      shard.add_gap(now, nil, nil, glob)
    end
  end
  for rule, kind, glob in shard.proposed:gmatch(RULE) do
    if shard.narrowed_at > 0 and kind ~= 'acks' and not shard.rules:find(rule, 1, true) then
      mark(rule, glob)
    end
  end
  for rule, kind, glob in shard.rules:gmatch(RULE) do
    if not shard.proposed:find(rule, 1, true) then
      shard.narrowed_at = now
      if kind == 'state' then
        mark(rule, glob)
      end
    end
  end
end

local function adopt_proposed_rules()
  if shard.proposed ~= '' and shard.covers >= shard.rules_changed_at then
    mark_returning_channels()
    shard.rules, shard.proposed, shard.has_news = shard.proposed, '', true
  end
end

-- `reap` counts the reasons to remove what dead workers hold. One worker at a time does so, and
-- reports how many of them it has served. Returns the job, and the workers that live.
local function assign_reaping(caller)
  if shard.reaper == caller.inbox and caller.reaped > 0 then
    shard.reap, shard.reaper = math.max(0, shard.reap - caller.reaped), ''
  end
  if shard.reap == 0 or caller.is_stopping or (shard.epoch > now - caller.lease and caller.former_rules ~= '') then
    return 0, ''
  end
  if shard.reaper ~= caller.inbox and shard.reaper ~= ''
    and redis.call('ZSCORE', leases, shard.reaper:match('^[^.]*')) and not shard.reaper:find(call.worker, 1, true) then
    return 0, ''
  end
  shard.reaper = caller.inbox
  return shard.reap, table.concat(redis.call('ZRANGEBYSCORE', leases, '0', '+inf'), ' ')
end

local function announce()
  if shard.has_news then
    redis.call('SPUBLISH', workers, 'state\n' .. describe())
  end
  if shard.tick_by then
    redis.call('SPUBLISH', workers, table.concat({ 'tick', decimal(shard.clock), decimal(shard.recorded),
      shard.tick_by.inbox }, '\n'))
  end
  if shard.must_wake then
    redis.call('SPUBLISH', workers, 'wake')
  end
end

local function read_caller(...)
  local texts = { 'inbox', 'node', 'server', 'phase', 'rules', 'former_rules' }
  local numbers = { 'lease', 'timeout', 'serving_since', 'seen_clock', 'version', 'reaped', 'bus_breaks', 'covers',
    'from', 'recorded', 'lost_low', 'lost_high' }
  local caller, arguments = {}, { ... }
  for i, name in ipairs(texts) do
    caller[name] = arguments[i]
  end
  for i, name in ipairs(numbers) do
    caller[name] = tonumber(arguments[#texts + i])
  end
  caller.is_stopping, caller.is_leaving = caller.phase ~= 'running', caller.phase == 'leaving'
  return caller
end

-- The result is what heartbeat.c calls a report.
function heartbeat.beat(...)
  local caller = read_caller(...)
  load()
  if shard.layout == '1' or shard.layout == '1-2' then
    return redis.error_reply('LAYOUT1 the data under ' .. call.prefix .. ' has layout 1')
  elseif shard.layout ~= '' and shard.layout ~= LAYOUT then
    return redis.error_reply('LAYOUT the data under ' .. call.prefix .. ' has layout ' .. shard.layout
      .. ', from a newer crier; this one knows layout ' .. LAYOUT .. ' and leaves it alone')
  end
  local refusal = call.write_even_if_full()
  if refusal then
    return { refusal.err, describe() }
  end

  check_rollback(caller)
  if now - shard.clock > caller.timeout / 2 then
    shard.resumed_at = now
  end
  shard.clock = math.max(now, shard.clock + 1, caller.seen_clock + 1)
  local had_lease, has_changed = renew_lease(caller)
  if shard.keep_rules_until > 0 and shard.keep_rules_until < now then
    shard.keep_rules_until, has_changed = 0, true
  end
  if has_changed then
    propose_rules()
  end

  -- A loss is marked once events can be stored again, so that one gap ends it.
  local is_marked = caller.lost_low <= caller.lost_high and not call.refusal()
  if is_marked then
    shard.add_gap(now, caller.lost_low, caller.lost_high)
  elseif caller.lost_low <= caller.lost_high then
    caller.recorded = 0
  end
  local worker_count = redis.call('ZCARD', leases)
  caller.workers = caller.is_stopping and math.min(worker_count, redis.call('PUBSUB', 'SHARDNUMSUB', workers)[2])
  shard.is_recorded = (shard.rules .. shard.proposed):find('"record":true', 1, true)
  local role, is_settled, from = import('recorders').review(shard, caller)
  mark_bus_break(caller)
  adopt_proposed_rules()
  local reap, live = assign_reaping(caller)

  shard.version = shard.has_news and shard.clock or shard.version
  save()
  announce()
  return { call.refusal() and call.refusal().err or '', caller.version == 0 and describe() or '', shard.clock, shard.epoch,
    had_lease and 1 or 0, worker_count, role, is_settled and 1 or 0, is_marked and 1 or 0, reap, live, now, from or 0 }
end

return heartbeat
