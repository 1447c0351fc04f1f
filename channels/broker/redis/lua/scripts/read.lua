-- Reads a page of history.
-- Arguments: the channel; `since`; `last`; the most messages; the bytes after which to stop.
-- Answer: the head, 0 without history; then each message's origin, position, previous and payload.

local channel, since, last = take(), take(), tonumber(take())
local limit, max_bytes = tonumber(take()), tonumber(take())

local rule = rule_for(channel)
if not rule then
  return answer({ '0' })
end
local history = open_history(channel, rule)
close_history(history)
trim_by_age(history)

local function start_of_last(count)
  if count >= redis.call('XLEN', history.stream) then
    return '-'
  end
  local from = '+'
  while true do
    local entries = redis.call('XREVRANGE', history.stream, from, '-', 'COUNT', math.min(count, 64))
    if #entries == 0 then
      return '-'
    end
    for _, entry in ipairs(entries) do
      count = count - (decode_entry(entry).origin == 'break' and 0 or 1)
      if count == 0 then
        return entry[1]
      end
    end
    from = '(' .. entries[#entries][1]
  end
end

local from = since ~= '0' and '(' .. since .. '-0' or last > 0 and start_of_last(last) or '-'
local page, count, bytes = { history.head.position }, 0, 0
local function has_room()
  return count < limit and bytes <= max_bytes
end

-- Entries may be large, so each step fetches only a few more than have proved to fit.
while has_room() do
  local step = math.min(limit - count, count + 8)
  local entries = redis.call('XRANGE', history.stream, from, '+', 'COUNT', step)
  for _, stored in ipairs(entries) do
    if has_room() then
      local entry = decode_entry(stored)
      push(page, entry.origin, entry.position, entry.previous, entry.payload)
      count, bytes = count + 1, bytes + #entry.payload
    end
  end
  if #entries < step then
    break
  end
  from = '(' .. entries[#entries][1]
end
answer(page)
