-- Moves the recorder's office.
-- `take`: the caller is listening by pattern. The answer is its cut: `mine` (record what follows),
-- `promised` (keep what follows until `go`), `held`, or `stale` (its rules are out of date).
-- `release`, the batches sent, and whether the caller saw its `cut`: gives the office up.

local verb, state = take(), office()

local function take_office()
  if not state.has_callers_rules then
    return 'stale'
  elseif not is_alive(state) then
    appoint(caller.inbox)
    raise_generation()
    return 'mine'
  elseif state.successor == '' then
    redis.call('HSET', app.key, 'successor', caller.inbox)
    notify(own('inbox:' .. state.holder), { 'cut' })
    return 'promised'
  end
  return 'held'
end

local function release_office(batch, was_cut)
  if state.holder == caller.inbox then
    account_for(state, batch)
    local successor = was_cut and state.successor or ''
    appoint(successor)
    if successor == '' then
      poke()
    else
      notify(own('inbox:' .. successor), { 'go' })
    end
  end
  return 'released'
end

answer({ verb == 'take' and take_office() or release_office(take(), take() == '1') })
