-- A shard's list of gaps, as text that chain.c reads.

local call = import('call')
local gaps = {}

local MAX_GAPS, LAST_SLOT = 64, 16383

-- The older half of the commonest kind become one, at the latest of their times, which is news to the
-- other slots in its range. A kind is a range's order of size, so moving thousands of slots brings each of
-- them only a few more gaps, and their neighbours none.
local function shorten(text)
  local items, counts, commonest = {}, {}, nil
  for item, time, low, high in text:gmatch('((%d+) (%d+) (%d+)[^,]*,)') do
    local kind = high - low == LAST_SLOT and 'all' or #('%x'):format(high - low + 1)
    items[#items + 1] = { text = item, time = time, low = tonumber(low), high = tonumber(high), kind = kind }
    counts[kind] = (counts[kind] or 0) + 1
    commonest = counts[kind] > (counts[commonest] or 0) and kind or commonest
  end
  local kept, left, low, high = {}, math.ceil(counts[commonest] / 2), LAST_SLOT, 0
  for _, item in ipairs(items) do
    if left == 0 or item.kind ~= commonest then
      kept[#kept + 1] = item.text
    else
      left, low, high = left - 1, math.min(low, item.low), math.max(high, item.high)
      kept[#kept + 1] = left == 0 and ('%s %d %d,'):format(item.time, low, high) or nil
    end
  end
  return table.concat(kept)
end

-- Something may be missing at `time` from the channels of the slots `low` to `high`, or from those that
-- match `glob`.
function gaps.add(text, time, low, high, glob)
  local scope = glob and glob:find('^[%w_=@.;:#*-]+$') and ' ' .. glob or ''
  text = ('%s%s %d %d%s,'):format(text, call.decimal(time), low or 0, high or LAST_SLOT, scope)
  return select(2, text:gsub(',', ',')) > MAX_GAPS and shorten(text) or text
end

return gaps
