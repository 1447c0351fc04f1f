-- The apps that `crier_publish` serves, and their rules. APPS has a line for each: its prefix and a key that
-- shows its database, both in hex; the version of its rules; and the rules, a set for each kind of node.

local channel = import('channel')
local find, sub = string.find, string.sub

local ACK_MARGIN_MS = 250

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
  app.is_cluster, app.is_simple = app.guard == '', #app.sets == 1 and #app.ack_sets == 0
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
  if app.is_simple then
    return found
  end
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

local function app_of(key)
  for i = 1, #prefix_lengths do
    local app = apps[sub(key, 1, prefix_lengths[i])]
    if app then
      return app
    end
  end
end

return { app_of = app_of, rule_for = rule_for }
