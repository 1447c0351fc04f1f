-- The recorder's office. The app's record names its holder by inbox, which is new for each link and
-- so is the fencing token. `recorder` is empty if the office was given up, and absent if Redis has
-- lost the record. `successor` is empty while the office is on offer.

local function office()
  local stored = redis.call('HMGET', app.key, 'recorder', 'successor', 'batch', 'calm_at', 'rules_version')
  return {
    holder = stored[1],
    successor = stored[2],
    batch = stored[3],
    calm_at = tonumber(stored[4]) or 0,
    has_callers_rules = stored[5] == caller.rules_version,
  }
end

-- Events may have gone unrecorded: each history gets a break when it is next touched.
local function raise_generation()
  app.generation = stamp_after(app.generation)
  redis.call('HSET', app.key, 'generation', app.generation)
  poke()
end

local function appoint(inbox, batch)
  redis.call('HSET', app.key, 'recorder', inbox, 'batch', batch or '0')
  redis.call('HDEL', app.key, 'successor')
end

local function is_alive(state)
  local holder = state.holder
  if not holder or holder == '' or worker_of(holder) == caller.worker
    or listeners(own('inbox:' .. holder)) == 0 then
    return false
  end
  local lease = redis.call('ZSCORE', own('leases'), worker_of(holder))
  return lease and (tonumber(lease) > now() or now() < state.calm_at)
end

-- For a caller that has been recording and has sent `batch` batches: whether it may go on. It may
-- after a flush, if no other has stepped in.
local function may_record(state, batch)
  if not state.holder and state.has_callers_rules then
    state.holder, state.batch = caller.inbox, nil
    appoint(caller.inbox, batch)
  end
  return state.holder == caller.inbox
end

-- Raises the generation unless all the recorder's `batch` batches were stored.
local function account_for(state, batch)
  if state.batch ~= batch then
    redis.call('HSET', app.key, 'batch', batch)
    raise_generation()
  end
end
