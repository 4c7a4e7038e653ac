-- Applies the effects of effects.py, which ARGV[1] lists as JSON. Redis undoes nothing when a script fails, so
-- nothing is written before the end. The answer is {1, what each account had left...}, or for an Expect
-- that does not hold {0, the record's name, its value}.

local LARGEST_AMOUNT = 2 ^ 62
local texts, records, lives, changed, answer = {}, {}, {}, {}, {1}

-- cjson would round numbers to 14 digits, and write an empty list as an object.
local function encode(value)
  if type(value) == 'number' then return string.format('%.0f', value) end
  if type(value) ~= 'table' then return cjson.encode(value) end
  local parts = {}
  if value[1] ~= nil or next(value) == nil then
    for i, item in ipairs(value) do parts[i] = encode(item) end
    return '[' .. table.concat(parts, ',') .. ']'
  end
  for key, item in pairs(value) do parts[#parts + 1] = cjson.encode(key) .. ':' .. encode(item) end
  return '{' .. table.concat(parts, ',') .. '}'
end

local function equal(a, b)
  if type(a) ~= 'table' or type(b) ~= 'table' then return a == b end
  for key, item in pairs(a) do
    if not equal(item, b[key]) then return false end
  end
  for key in pairs(b) do
    if a[key] == nil then return false end
  end
  return true
end

local function get(name)
  if texts[name] == nil then texts[name] = redis.call('GET', name) end
  if texts[name] and not records[name] then
    local stored = cjson.decode(texts[name])
    assert(stored.format == 1 and type(stored.record) == 'table', 'a stored record is not in format 1')
    records[name] = stored.record
  end
  return records[name]
end

-- `json` is the record as JSON text, or false to delete it.
local function write(name, json, seconds)
  if not lives[name] then changed[#changed + 1] = name end
  texts[name] = json and '{"format":1,"record":' .. json .. '}'
  records[name], lives[name] = nil, seconds
end

local function put(name, record, seconds)
  write(name, next(record) == nil and '{}' or encode(record), seconds)
end

local function account(hold) return 'acs-harness:' .. hold.kind .. ':' .. hold.key end

local function balance(hold)
  local found = ((get(account(hold)) or {}).spent or {})[hold.name] or {-1, 0}
  return found[1], found[2]
end

local function set_balance(hold, spent, owner)
  local record = get(account(hold)) or {}
  record.spent = record.spent or {}
  record.spent[hold.name] = {hold.period, math.min(math.max(spent, 0), LARGEST_AMOUNT)}
  if type(owner) == 'table' then record.owner = owner end
  put(account(hold), record, hold.life)
end

local function cost(claim, output)
  return math.min(claim.fixed + math.ceil(claim.rate * output), LARGEST_AMOUNT)
end

local function affords(claim, output, left)
  if cost(claim, output) <= left then return output end
  if cost(claim, math.min(output, 1)) > left then return nil end
  return math.max(1, math.min(output - 1, math.floor((left - claim.fixed) / claim.rate)))
end

local effects = {}

-- An effect returns a value only to stop the commit.
local function apply(list)
  for _, effect in ipairs(list) do
    local conflict = effects[effect.effect](effect)
    if conflict then return conflict end
  end
end

function effects.Expect(e)
  local found = get(e.address)
  if e.field ~= '' then found = (found or {})[e.field] end
  if found == nil then found = cjson.null end
  if not equal(found, e.value) then return {0, e.address, texts[e.address] or ''} end
end

function effects.Put(e) write(e.address, e.record, e.seconds) end

function effects.Delete(e) write(e.address, false, 0) end

function effects.Update(e)
  local record = get(e.address) or (e.create and {})
  if record then
    for field, value in pairs(e.fields) do record[field] = value end
    put(e.address, record, e.seconds)
  end
end

function effects.Add(e)
  local record, seen = get(e.address) or {}, {}
  local names = record[e.field] or {}
  for _, name in ipairs(names) do seen[name] = true end
  for _, name in ipairs(e.names) do
    if not seen[name] then names[#names + 1], seen[name] = name, true end
  end
  record[e.field] = names
  put(e.address, record, e.seconds)
end

function effects.Leave(e)
  local record, members = get(e.address), {}
  if not record then return end
  for _, name in ipairs(record.members or {string.match(e.address, '^[^:]*:[^:]*:(.*)')}) do
    if name ~= e.member then members[#members + 1] = name end
  end
  record.members = members
  if #members > 0 then put(e.address, record, e.seconds) else write(e.address, false, 0) end
end

function effects.Charge(e)
  local period, spent = balance(e.hold)
  if period == e.hold.period then set_balance(e.hold, spent + e.amount) end
end

function effects.Reserve(e)
  local output, fits, holds = e.output, true, {}
  for _, claim in ipairs(e.claims) do
    local period, spent = balance(claim.hold)
    if period >= claim.hold.period then claim.hold.period, claim.spent = period, spent else claim.spent = 0 end
    local left = math.max(claim.limit - claim.spent, 0)
    answer[#answer + 1] = encode(left)
    if claim.enforced then
      local afforded = affords(claim, e.output, left)
      if afforded then output = math.min(output, afforded) else fits = false end
    end
  end
  if not fits then return end
  if type(e.call) == 'table' then
    for i, claim in ipairs(e.claims) do
      claim.hold.amount, holds[i] = cost(claim, output), claim.hold
      set_balance(claim.hold, claim.spent + claim.hold.amount, claim.owner)
    end
    -- The call's record stays text, since it can hold a tool's arguments, which must come back as they were.
    local rest = e.call.record == '{}' and '}' or ',' .. string.sub(e.call.record, 2)
    write(e.call.address, '{"holds":' .. encode(holds) .. ',"output_limit":' .. encode(output) .. rest, e.call.seconds)
  end
  return apply(e['then'])
end

local conflict = apply(cjson.decode(ARGV[1]))
if conflict then return conflict end
for _, name in ipairs(changed) do
  if texts[name] then redis.call('SET', name, texts[name], 'EX', lives[name]) else redis.call('DEL', name) end
end
return answer
