-- Removes one page of what a worker holds.
-- Arguments: wishes; the reason; the worker; the cursor. The reason is `stale` (what the caller did
-- not restore in this round), `expired` (all of a worker whose lease ran out) or `leaving`.
-- Answer: the next cursor, 0 at the end; then transitions.

take_wishes()
local reason, worker, cursor = take(), take(), take()
local held = own('held:' .. worker)

local function is_due()
  if reason == 'expired' then
    local lease = redis.call('ZSCORE', own('leases'), worker)
    return lease and tonumber(lease) <= now()
  end
  return reason == 'leaving' or is_enrolled()
end

local function undo(entry, count)
  local channel, user = entry:match('^([^\n]*)\n(.*)$')
  if channel then
    remove_member(channel, user)
  else
    add_subscribers(entry, -count)
  end
end

if not is_due() then
  return answer({ '0' })
end
if reason ~= 'stale' then
  redis.call('HDEL', own('rounds'), worker)
end

local next_cursor, entries = unpack(redis.call('HSCAN', held, cursor, 'COUNT', '500'))
for i = 1, #entries, 2 do
  local round, count = split_number(entries[i + 1])
  if (reason ~= 'stale' or round ~= caller.round) and redis.call('HDEL', held, entries[i]) == 1 then
    undo(entries[i], count)
  end
end
if next_cursor == '0' and reason ~= 'stale' then
  redis.call('ZREM', own('leases'), worker)
end
answer(with_transitions({ next_cursor }))
