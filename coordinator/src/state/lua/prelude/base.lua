-- The files of this folder go in front of every script: base, ledger, queue, ending. A script
-- takes one JSON argument and returns one JSON value: {ok = ...} or {refused = REASON, message = ...}.

local args = cjson.decode(ARGV[1])

local clock = redis.call("TIME")
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local MAX_ATTEMPTS = 3
-- How long an ended run is listed, and its request id and its ledger stay.
-- A ledger with an unknown entry stays for ever.
local RETENTION_MS = 90 * 24 * 3600 * 1000
-- How long past its time budget a node may take to store its last records.
local GRACE_MS = 3000

local function key(...)
  return "paddock1:" .. table.concat({ ... }, ":")
end

local function ok(value)
  return cjson.encode({ ok = value == nil and cjson.null or value })
end

local function refuse(reason, message, retry_seconds)
  return cjson.encode({ refused = reason, message = message, retry_seconds = retry_seconds })
end

local function lease_lost()
  return refuse("lease_lost", "the attempt's lease has ended")
end

local function announce(...)
  redis.call("PUBLISH", key("events"), table.concat({ ... }, " "))
end

local function read(name)
  local text = redis.call("GET", name)
  return text and cjson.decode(text)
end

local function read_hash(name)
  local fields, flat = {}, redis.call("HGETALL", name)
  for index = 1, #flat, 2 do
    fields[flat[index]] = flat[index + 1]
  end
  return fields
end

-- A run's sealed webhook is kept as a spec of its own, so that it is sealed again with the others.
local function webhook_key(id)
  return key("spec", id .. "-webhook")
end

local function load_run(id)
  return read(key("run", id))
end

local function save_run(run)
  redis.call("SET", key("run", run.id), cjson.encode(run))
end

-- The run, if `lease` is its current one. This is the fence.
local function leased_run(lease)
  local run = load_run(lease.run_id)
  return run and run.phase == "running" and run.token == lease.token and run
end

-- Whether a run, or what is left of one that has ended, has the filter's fields, one of its reasons and its domain.
local function matches(run, filter)
  for field, wanted in pairs(filter.fields) do
    if run[field] ~= wanted then
      return false
    end
  end
  return (not filter.reasons or filter.reasons[run.reason])
    and (not filter.domain or ("." .. run.site):sub(-#filter.domain - 1) == "." .. filter.domain)
end

-- Whose lists a run is in, the farm's and its project's, and its place in them.
local function owners(run)
  return { "", run.organisation .. "/" .. run.project }
end

local function position(run)
  return string.format("%013d:%s", run.created_ms, run.id)
end
