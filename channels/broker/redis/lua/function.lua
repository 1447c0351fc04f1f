-- What `crier_publish` does. APPS has a line for each app: its prefix and a key that shows its database,
-- both in hex; the version of its rules; and the rules, a set for each kind of node.

local call, channel, history = import('call'), import('channel'), import('history')
local command, byte, find, sub = redis.call, string.byte, string.find, string.sub

local MAX_CHANNEL_BYTES, MAX_USER_ID_BYTES, MAX_KEY_BYTES = 200, 255, 200
local ACK_MARGIN_MS = 250
local USER_CHANNEL = '#server-to-user-'
local BACKEND, OVERSIZED, DELETED, ENTRY_MARK = 0, 2, 4, 255

local function from_hex(text)
  return (text:gsub('..', function(pair)
    return string.char(tonumber(pair, 16))
  end))
end

local apps, prefix_lengths = {}, {}
for prefix, guard, rules in APPS:gmatch('(%x*) (%x*) %d+ ([^\n]*)\n') do
  local app = { prefix = from_hex(prefix), guard = from_hex(guard), sets = {}, ack_sets = {}, max_payload_bytes = 0 }
  for text in rules:gmatch('[^\t]+') do
    local set = cjson.decode(text)
    local storing, acks = {}, {}
    for _, rule in ipairs(set.rules) do
      table.insert(rule.kind == 'acks' and acks or storing, rule)
      rule.limits = channel.limits(rule.events, rule.age_ms, rule.bytes)
      rule.start = rule.glob:match('^([^*]*)%*$')
    end
    table.insert(app.sets, storing)
    app.ack_sets[#app.ack_sets + 1] = acks[1] and acks
    app.max_payload_bytes = math.max(app.max_payload_bytes, set.max_payload_bytes)
  end
  apps[app.prefix] = app
  if not prefix_lengths[-1 - #app.prefix] then
    prefix_lengths[-1 - #app.prefix] = true
    table.insert(prefix_lengths, #app.prefix)
  end
end
-- An app that is gone may have left a prefix that starts a newer one's.
table.sort(prefix_lengths, function(a, b)
  return a > b
end)

local function glob_matches(glob, text)
  local star = glob:find('*', 1, true)
  if not star then
    return glob == text
  elseif text:sub(1, star - 1) ~= glob:sub(1, star - 1) then
    return false
  end
  local at = star
  while true do
    local from = star + 1
    star = glob:find('*', from, true)
    if not star then
      local tail_at = #text - (#glob - from)
      return tail_at >= at and text:sub(tail_at) == glob:sub(from)
    end
    local _, last = text:find(glob:sub(from, star - 1), at, true)
    if not last then
      return false
    end
    at = last + 1
  end
end

-- A set lists its states before its histories.
local function first_match(rules, name)
  for i = 1, #rules do
    local rule = rules[i]
    local start = rule.start
    if start and find(name, start, 1, true) == 1 or not start and glob_matches(rule.glob, name) then
      return rule
    end
  end
end

-- As redis_rules_match(): a state goes before a history, and the most generous limits count.
local function rule_for(app, name)
  local found = first_match(app.sets[1], name)
  for i = 2, #app.sets do
    local rule = first_match(app.sets[i], name)
    if rule and found and rule.kind == found.kind then
      local a, b = found.limits, rule.limits
      local limits = channel.limits(math.max(a.events, b.events), math.max(a.age, b.age) / 1000, math.max(a.bytes, b.bytes))
      found = { kind = rule.kind, limits = limits }
    elseif rule and (not found or rule.kind == 'state') then
      found = rule
    end
  end
  local wait_ms = 0
  for i = 1, found and found.kind == 'history' and #app.ack_sets or 0 do
    local acks = first_match(app.ack_sets[i], name)
    wait_ms = math.max(wait_ms, acks and acks.age_ms + ACK_MARGIN_MS or 0)
  end
  if wait_ms > 0 and not found[wait_ms] then
    local limits = found.limits
    found[wait_ms] = { kind = 'history', limits = channel.limits(limits.events, limits.age / 1000, limits.bytes, wait_ms) }
  end
  return wait_ms > 0 and found[wait_ms] or found
end

local function is_channel_name(name)
  if find(name, '^[a-z0-9A-Z_=@,.;:-]+$') then
    return #name <= MAX_CHANNEL_BYTES
  end
  return name:sub(1, #USER_CHANNEL) == USER_CHANNEL and #name > #USER_CHANNEL
    and #name <= #USER_CHANNEL + MAX_USER_ID_BYTES and not name:find('[%z\1-\31]')
end

local UTF8_CHARACTERS = { '[\194-\223][\128-\191]', '\224[\160-\191][\128-\191]', '\237[\128-\159][\128-\191]',
  '[\225-\236\238\239][\128-\191][\128-\191]', '\240[\144-\191][\128-\191][\128-\191]',
  '[\241-\243][\128-\191][\128-\191][\128-\191]', '\244[\128-\143][\128-\191][\128-\191]' }

local function is_utf8(text)
  for i = 1, find(text, '[\128-\255]') and #UTF8_CHARACTERS or 0 do
    text = text:gsub(UTF8_CHARACTERS[i], ' ')
  end
  return not find(text, '[\128-\255]')
end

-- cjson refuses half of a surrogate pair, which is what a string that was cut inside an emoji encodes
-- to. Whole pairs are set aside with a capital U while the halves are replaced.
local function without_lone_surrogates(json)
  return (json:gsub([[\\]], [[\u005c]]):gsub([[\u([dD][89abAB]%x%x)\u([dD][c-fC-F]%x%x)]], [[\U%1\U%2]])
    :gsub([[\u[dD][89a-fA-F]%x%x]], [[\ufffd]]):gsub([[\U([dD])]], [[\u%1]]))
end

-- As state_key_read(): the key, and whether the payload removes it; or else why it has none.
local function state_key(payload)
  local is_json, event = pcall(cjson.decode, payload)
  if not is_json and find(payload, [[\u[dD][89a-fA-F].]]) then
    is_json, event = pcall(cjson.decode, without_lone_surrogates(payload))
  end
  if not is_json and find(tostring(event), 'too many nested', 1, true) then
    return nil, nil, 'ERR the payload is nested too deeply for its key to be read'
  end
  event = is_json and type(event) == 'table' and event or {}
  local key, min_bytes, max_bytes = event.key, 1, MAX_KEY_BYTES
  if key == nil or key == cjson.null then
    key, min_bytes, max_bytes = type(event.event) == 'string' and event.event or 'message', 0, 4 * MAX_KEY_BYTES
  end
  if type(key) ~= 'string' or #key < min_bytes or #key > max_bytes or not is_utf8(key) then
    return nil, nil, 'ERR key must be a string of 1 to 200 bytes of UTF-8'
  end
  return key, event.deleted == true
end

local NO_APP = 'ERR no crier app has a prefix that starts this key; check the prefix and the database, '
  .. 'and start crier if Redis has lost its data'

-- A cluster of Valkey 9 may have several databases, and crier's data is in the first. The caller keeps its
-- own. One that may not SELECT is there already.
local has_cluster_databases = (redis.VALKEY_VERSION_NUM or 0) >= 0x090000

local function use_first_database()
  if has_cluster_databases and call.is_cluster and redis.acl_check_cmd('SELECT', '0') then
    command('SELECT', '0')
  end
end

-- The key that the caller declared never exists, so on Cluster the call is sent to the node that imports
-- a moving slot. There a command with that key and another fails, in words that Redis 7.2 changed.
local function read_head(app, head_key, declared_key)
  if app.guard == '' then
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
  local key, is_removal, problem = state_key(original)
  if not key then
    return redis.error_reply(problem)
  end
  local position = import('state').store(name, rule.limits, is_removal and DELETED or origin, is_removal and '' or payload, key)
  return position and call.decimal(position) or redis.error_reply('ERR the state channel has no room for this key')
end

-- Returns the event's id, or nil on a channel that is not stored.
return function(key, payload)
  local app
  for i = 1, #prefix_lengths do
    app = app or apps[sub(key, 1, prefix_lengths[i])]
  end
  if not app then
    return redis.error_reply(NO_APP)
  end
  local name = sub(key, #app.prefix + 1)
  if not is_channel_name(name) then
    return redis.error_reply('ERR a channel name is 1 to 200 ASCII letters, digits and _-=@,.;: or else '
      .. USER_CHANNEL .. 'ID')
  end
  call.prefix, call.is_cluster, call.time = app.prefix, app.guard == '', nil
  local rule, origin, kept = rule_for(app, name), BACKEND, payload
  if #payload > app.max_payload_bytes then
    origin, kept = OVERSIZED, ''
  end
  if not rule then
    -- While a slot moves, its subscribers are still on the node that it leaves.
    local refusal = call.is_cluster and select(2, read_head(app, channel.base(name), key))
    if refusal then
      return refusal
    elseif origin == BACKEND and byte(payload) ~= ENTRY_MARK then
      command('SPUBLISH', key, payload)
    else
      channel.relay(name, origin, kept)
    end
    return nil
  end

  use_first_database()
  local base = channel.base(name)
  local head_key = base .. 'head'
  local head, refusal = read_head(app, head_key, key)
  if refusal then
    return refusal
  elseif rule.kind ~= 'history' then
    return change_state(name, rule, origin, kept, payload)
  end
  history.open(name, rule.limits, base, head_key, head)
  local position = history.add(origin, kept)
  command('SPUBLISH', key, history.close())
  return call.decimal(position)
end
