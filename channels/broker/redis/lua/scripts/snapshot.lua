-- The state of channels that the caller listens to. It also keeps their heads alive and current.
-- Arguments: the bytes after which to stop; then each channel, and whether it has members.
-- Answer: for as many channels as fit: its name, head, subscribers and members.

local room, values = tonumber(take()), {}
for channel in take do
  local has_members, rule, head = take() == '1', rule_for(channel), '0'
  if rule then
    local history = open_history(channel, rule)
    close_history(history)
    head = history.head.position
  end
  push(values, channel, head, subscribers(channel))
  if has_members then
    room = room - push_members(values, channel)
  else
    push(values, '0')
  end
  if room <= 0 then
    break
  end
end
answer(values)
