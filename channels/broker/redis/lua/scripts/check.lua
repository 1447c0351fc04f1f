-- For `crier check`: runs each command that the other scripts use, on a key that it then deletes.
-- KEYS[1] is that key; ARGV[1] is the app's prefix.
-- Reply: what was refused, or nothing; then what is wrong with the stored layout, or nothing.

local key, refused, first_error = KEYS[1], {}, nil

for _, group in ipairs({
  { { 'TIME' }, { 'PUBLISH', key, '' }, { 'PUBSUB', 'NUMSUB', key } },
  { { 'SET', key, '', 'PX', '9000' }, { 'GET', key }, { 'EXISTS', key }, { 'PEXPIRE', key, '9000' } },
  { { 'HSET', key, 'f', '1' }, { 'HSETNX', key, 'f', '1' }, { 'HINCRBY', key, 'f', '1' }, { 'HGET', key, 'f' },
    { 'HMGET', key, 'f' }, { 'HGETALL', key }, { 'HEXISTS', key, 'f' }, { 'HLEN', key }, { 'HSCAN', key, '0' },
    { 'HDEL', key, 'f' } },
  { { 'ZADD', key, '1', 'm' }, { 'ZSCORE', key, 'm' }, { 'ZCARD', key }, { 'ZRANGEBYSCORE', key, '0', '1' },
    { 'ZREM', key, 'm' } },
  { { 'RPUSH', key, 'e' }, { 'LPOP', key, '2' } },
  { { 'XADD', key, '1-0', 'f', 'v' }, { 'XLEN', key }, { 'XRANGE', key, '-', '+' }, { 'XREVRANGE', key, '+', '-' },
    { 'XTRIM', key, 'MINID', '2' } },
}) do
  push(group, { 'DEL', key })
  for _, command in ipairs(group) do
    local reply = redis.pcall(unpack(command))
    if type(reply) == 'table' and reply.err and not starts(reply.err, 'WRONGTYPE') and not refused[command[1]] then
      refused[command[1]] = true
      push(refused, command[1])
      first_error = first_error or reply.err
    end
  end
end

local readable, problem = pcall(load_app, ARGV[1])
return fields({
  first_error and table.concat(refused, ', ') .. ' (' .. first_error .. ')' or '',
  readable and '' or type(problem) == 'table' and problem.err or problem,
})
