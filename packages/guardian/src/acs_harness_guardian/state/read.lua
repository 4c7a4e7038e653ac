-- Reads a step's records. KEYS are their names. ARGV has three values for each link: its source's name, the
-- field, and the start of the target's name. The answer is a name and a value for each record that exists.

-- This deletes nothing, but a replica refuses it. A demoted server must not answer with what it last knew.
redis.call('DEL', 'acs-harness:nothing')

local answer, values = {}, {}

local function read(name)
  values[name] = redis.call('GET', name)
  if values[name] then
    answer[#answer + 1] = name
    answer[#answer + 1] = values[name]
  end
end

for _, name in ipairs(KEYS) do read(name) end
for i = 1, #ARGV, 3 do
  -- The caller reports a damaged record.
  local ok, key = pcall(function() return cjson.decode(values[ARGV[i]]).record[ARGV[i + 1]] end)
  if ok and type(key) == 'string' then read(ARGV[i + 2] .. key) end
end
return answer
