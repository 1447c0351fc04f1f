-- The end of the function library. library.c defines REVISION and APPS.

local publish, call

-- By prefix, the events that `crier_take_counts` has yet to report. A worker counts its own.
local counts = {}

-- `serving_since` is when this server first answered one of these functions. Anything that a restart or
-- a failover lost came before it, and all that is stored since comes after.
local function start()
  call = import('call')
  -- Since Redis 7.2 the clock stands still during a call, and this one may store an event.
  call.serving_since = call.now() - 1
  publish = import('function')
end

redis.register_function('crier_publish', function(keys, arguments)
  if #keys ~= 1 or #arguments ~= 1 then
    return redis.error_reply('ERR usage: FCALL crier_publish 1 PREFIX+CHANNEL PAYLOAD')
  end
  if not publish then
    start()
  end
  local result = publish(keys[1], arguments[1])
  if type(result) ~= 'table' then
    counts[call.prefix] = (counts[call.prefix] or 0) + 1
  end
  return result
end)

-- Returns each of the prefixes that has a count, followed by that count.
redis.register_function({
  function_name = 'crier_take_counts',
  callback = function(_, prefixes)
    local taken = {}
    for _, prefix in ipairs(prefixes) do
      if counts[prefix] then
        taken[#taken + 1], taken[#taken + 2] = prefix, counts[prefix]
        counts[prefix] = nil
      end
    end
    return taken
  end,
  flags = { 'no-writes' },
})

redis.register_function({
  function_name = 'crier_revision',
  callback = function()
    return REVISION
  end,
  flags = { 'no-writes' },
})

redis.register_function({
  function_name = 'crier_status',
  callback = function()
    if not publish then
      start()
    end
    return { call.serving_since, APPS }
  end,
  flags = { 'no-writes' },
})
