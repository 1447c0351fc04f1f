-- Publishes a worker's events, all or none.
-- Arguments: the idempotency key, or nothing; then each event's channel, origin, whether it is
-- transient, and payload.
-- Reply: 1 if a worker listens to the first event's channel, otherwise 0.

local IDEMPOTENCY_MS = '600000'

local once, events, stores = take(), {}, false
for channel in take do
  local event = { channel = channel, rule = rule_for(channel), origin = take() }
  event.stored = take() == '0' and event.rule
  event.payload = take()
  events[#events + 1] = event
  stores = stores or event.stored
end

local function heard()
  return events[1] and listeners(live_name(events[1].channel, events[1].rule)) > 0 and '1' or '0'
end

if once ~= '' and redis.call('EXISTS', own('once:' .. once)) == 1 then
  return heard()
end
-- If Redis is full, the first write fails, before anything has been published.
if once ~= '' then
  redis.call('SET', own('once:' .. once), '', 'PX', IDEMPOTENCY_MS)
elseif stores then
  redis.call('HSETNX', app.key, 'layout', LAYOUT)
end
for _, event in ipairs(events) do
  if event.stored then
    store(event.channel, event.rule, event.origin, event.payload)
  else
    relay(event.channel, event.rule, event.origin, event.payload)
  end
end
return heard()
