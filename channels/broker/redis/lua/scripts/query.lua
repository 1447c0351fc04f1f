-- The cluster's figures. A tally is a channel's name, subscribers and users.
-- `tally` and channels: their tallies.
-- `list`, a prefix and a cursor: the next cursor, 0 at the end; then tallies, which may repeat.
-- `members` and a channel: its members.

local verb, values = take(), {}

local function push_tally(channel, count)
  push(values, channel, count, redis.call('HLEN', members_key(channel)))
end

if verb == 'tally' then
  for channel in take do
    push_tally(channel, subscribers(channel))
  end
elseif verb == 'list' then
  local start = take()
  local cursor, counts = unpack(redis.call('HSCAN', own('counts'), take(), 'COUNT', '1000'))
  push(values, cursor)
  for i = 1, #counts, 2 do
    if starts(counts[i], start) and not is_internal(counts[i]) then
      push_tally(counts[i], counts[i + 1])
    end
  end
else
  push_members(values, take())
end
return fields(values)
