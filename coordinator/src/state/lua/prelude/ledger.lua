-- An effect key's ledger and its entries.

local function load_ledger(ledger_key)
  return read(key("ledger", ledger_key)) or { key = ledger_key, entries = 0, objects = 0 }
end

local function save_ledger(ledger)
  redis.call("SET", key("ledger", ledger.key), cjson.encode(ledger))
end

-- By id.
local function load_entries(ledger_key)
  local entries = {}
  for _, text in ipairs(redis.call("HVALS", key("entries", ledger_key))) do
    local entry = cjson.decode(text)
    entries[entry.id] = entry
  end
  return entries
end

local function is_guarded(entry)
  return entry.kind ~= "repeatable"
end

local function may_have_worked(entry)
  return is_guarded(entry) and entry.state ~= "refused" and entry.state ~= "not_sent"
end

-- Also keeps the lists of unknown effects: the farm's and the organisation's.
local function save_entry(entry)
  redis.call("HSET", key("entries", entry.ledger), entry.id, cjson.encode(entry))
  local listed = string.format("%013d:%s", entry.claimed_ms, entry.id)
  if entry.state == "unknown" and is_guarded(entry) then
    redis.call("ZADD", key("unknown", ""), 0, listed)
    redis.call("ZADD", key("unknown", entry.organisation), 0, listed)
    redis.call("HSET", key("unknown-ledgers"), entry.id, entry.ledger)
  elseif redis.call("ZREM", key("unknown", ""), listed) == 1 then
    redis.call("ZREM", key("unknown", entry.organisation), listed)
    redis.call("HDEL", key("unknown-ledgers"), entry.id)
  end
end

-- A ledger expires only while no run holds it and nothing in it is unknown.
local function retain(ledger)
  local expires = not ledger.holder
  for _, entry in pairs(load_entries(ledger.key)) do
    expires = expires and not (entry.state == "unknown" and is_guarded(entry))
  end
  for _, part in ipairs({ "ledger", "entries", "checkpoints" }) do
    if expires then
      redis.call("PEXPIRE", key(part, ledger.key), RETENTION_MS)
    else
      redis.call("PERSIST", key(part, ledger.key))
    end
  end
end
