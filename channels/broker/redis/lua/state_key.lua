-- Reads the key of a change to a state from its payload.

local find = string.find

local MAX_KEY_BYTES = 200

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
return function(payload)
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
