-- The end of the script that workers call. It runs a batch of operations on one slot.
-- KEYS: the slot's record, and a key that never exists, so that no call runs while the slot moves.
-- ARGV: the prefix, the worker, its incarnation, the call's number, what the app wants reported;
-- then for each operation its module, its name, its number of arguments, and those.
-- Reply: each operation's result or error; then the transitions, and the slot's epoch, if any.

-- An operation with more arguments reads ARGV from `call.first` to `call.last`.
local MAX_PASSED = 32

local call = import('call')
call.prefix, call.record, call.worker = ARGV[1], KEYS[1], ARGV[2]
call.incarnation, call.number, call.reporting = ARGV[3], ARGV[4], ARGV[5]

local results, count, at, last = {}, 0, 6, #ARGV
while at <= last do
  local module, name, stop = import(ARGV[at]), ARGV[at + 1], at + 2 + ARGV[at + 2]
  if name ~= 'store' and name ~= 'publish' and call.flush then
    call.flush()
  end
  call.first, call.last = at + 3, stop
  local succeeded, result = pcall(module[name], unpack(ARGV, at + 3, stop - at < MAX_PASSED and stop or at + MAX_PASSED))
  if not succeeded and type(result) ~= 'table' then
    result = { err = result }
  end
  count, at = count + 1, stop + 1
  results[count] = result or 0
end
if call.flush then
  call.flush()
end
if call.transitions then
  results[count + 1] = import('transitions').keep()
  results[count + 2] = import('slot').epoch()
end
return results
