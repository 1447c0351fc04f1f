-- Reserves a name. Arguments: the name; the holder; for how many milliseconds, 0 to give it up.
-- Reply: 1 unless another holds it.

local key, holder, ttl_ms = own('claim:' .. take()), take(), take()
if (redis.call('GET', key) or holder) ~= holder then
  return '0'
end
if ttl_ms == '0' then
  redis.call('DEL', key)
else
  redis.call('SET', key, holder, 'PX', ttl_ms)
end
return '1'
