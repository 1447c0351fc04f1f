-- Stores what the recorder heard by plain PUBLISH.
-- Arguments: the batch's number, then each event's channel, origin and payload.
-- Reply: `stored`, `fenced`, or the error that kept Redis from storing.

local batch = take()
local batch_before, state = decimal(batch - 1), office()

-- Tells the channels' subscribers now. Those who resume find a break, since the heads lose their
-- generation; if even that cannot be written, the missing batch number raises the app's.
local function report_loss()
  -- A full Redis allows deleting, and lets a script that has begun to write go on.
  local writable = type(redis.pcall('HDEL', app.key, 'batch')) == 'number'
  if writable then
    account_for(state, batch_before)
    redis.call('HSET', app.key, 'batch', batch)
  end
  local told = {}
  for channel in take do
    take()
    take()
    if not told[channel] then
      told[channel] = true
      relay(channel, true, 'break', '')
      local head = writable and read_head(head_key(channel))
      if head then
        head.generation = '0'
        write_head(head_key(channel), head, 'KEEPTTL')
      end
    end
  end
end

if not may_record(state, batch_before) then
  return 'fenced'
end
local probe = redis.pcall('HSETNX', app.key, 'layout', LAYOUT)
if type(probe) == 'table' then
  report_loss()
  return probe.err
end
account_for(state, batch_before)

local histories = {}
for channel in take do
  local history = histories[channel]
  if not history then
    history = open_history(channel, rule_for(channel))
    histories[channel], histories[#histories + 1] = history, history
  end
  append(history, bounded(take(), take()))
end
for _, history in ipairs(histories) do
  close_history(history)
end
redis.call('HSET', app.key, 'batch', batch)
return 'stored'
