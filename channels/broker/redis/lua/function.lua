-- What `crier_publish` does.

local call, channel, history, apps = import('call'), import('channel'), import('history'), import('apps')
local command, byte, find, sub = redis.call, string.byte, string.find, string.sub
local app_of, rule_for, base_of, decimal = apps.app_of, apps.rule_for, channel.base, call.decimal
local open, add, close = history.open, history.add, history.close

local MAX_CHANNEL_BYTES, MAX_USER_ID_BYTES = 200, 255
local USER_CHANNEL = '#server-to-user-'
local BACKEND, OVERSIZED, DELETED, ENTRY_MARK = 0, 2, 4, 255

local function is_channel_name(name)
  if find(name, '^[a-z0-9A-Z_=@,.;:-]+$') then
    return #name <= MAX_CHANNEL_BYTES
  end
  return name:sub(1, #USER_CHANNEL) == USER_CHANNEL and #name > #USER_CHANNEL
    and #name <= #USER_CHANNEL + MAX_USER_ID_BYTES and not name:find('[%z\1-\31]')
end

local NO_APP = 'ERR no crier app has a prefix that starts this key; check the prefix and the database, '
  .. 'and start crier if Redis has lost its data'

-- A cluster of Valkey 9 may have several databases, and crier's data is in the first. The caller keeps its
-- own. One that may not SELECT is there already.
local has_cluster_databases = (redis.VALKEY_VERSION_NUM or 0) >= 0x090000

-- The key that the caller declared never exists, so on Cluster the call is sent to the node that imports
-- a moving slot. There a command with that key and another fails, in words that Redis 7.2 changed.
local function read_head(app, head_key, declared_key)
  if app.is_cluster then
    local found = redis.pcall('MGET', head_key, declared_key)
    if found.err and (find(found.err, 'non local', 1, true) or find(found.err, 'rehashing', 1, true)) then
      return nil, redis.error_reply('TRYAGAIN the channel is moving to another node')
    end
    return found[1], found.err and found
  end
  local head = command('GET', head_key)
  return head, not head and command('EXISTS', app.guard) == 0 and redis.error_reply(NO_APP)
end

local function change_state(name, rule, origin, payload, original)
  local key, is_removal, problem = import('state_key')(original)
  if not key then
    return redis.error_reply(problem)
  end
  local position = import('state').store(name, rule.limits, is_removal and DELETED or origin, is_removal and '' or payload, key)
  return position and decimal(position) or redis.error_reply('ERR the state channel has no room for this key')
end

-- Returns the event's id, or nil on a channel that is not stored.
return function(key, payload)
  local app = app_of(key)
  if not app then
    return redis.error_reply(NO_APP)
  end
  local name = sub(key, #app.prefix + 1)
  if not is_channel_name(name) then
    return redis.error_reply('ERR a channel name is 1 to 200 ASCII letters, digits and _-=@,.;: or else '
      .. USER_CHANNEL .. 'ID')
  end
  call.prefix, call.is_cluster, call.time = app.prefix, app.is_cluster, nil
  local rule, origin, kept = rule_for(app, name), BACKEND, payload
  if #payload > app.max_payload_bytes then
    origin, kept = OVERSIZED, ''
  end
  if not rule then
    -- While a slot moves, its subscribers are still on the node that it leaves.
    local refusal = call.is_cluster and select(2, read_head(app, base_of(name), key))
    if refusal then
      return refusal
    elseif origin == BACKEND and byte(payload) ~= ENTRY_MARK then
      command('SPUBLISH', key, payload)
    else
      channel.relay(name, origin, kept)
    end
    return nil
  end

  if has_cluster_databases and app.is_cluster and redis.acl_check_cmd('SELECT', '0') then
    command('SELECT', '0')
  end
  local base = base_of(name)
  local head_key = base .. 'head'
  local head, refusal = read_head(app, head_key, key)
  if refusal then
    return refusal
  elseif rule.kind ~= 'history' then
    return change_state(name, rule, origin, kept, payload)
  end
  open(name, rule.limits, base, head_key, head)
  local position = add(origin, kept)
  command('SPUBLISH', key, close())
  return decimal(position)
end
