-- Goes in front of every script. A script takes one JSON argument and returns one JSON value:
-- {ok = ...} or {refused = REASON, message = ...}.

local args = cjson.decode(ARGV[1])

local clock = redis.call("TIME")
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local MAX_ATTEMPTS = 3
-- How long an ended run, its request id and its ledger stay. Whatever is unknown stays for ever.
local RETENTION_MS = 90 * 24 * 3600 * 1000
-- How long past its time budget a node may take to store its last records.
local GRACE_MS = 3000

local function key(...)
  return "paddock1:" .. table.concat({ ... }, ":")
end

local function ok(value)
  return cjson.encode({ ok = value == nil and cjson.null or value })
end

local function refuse(reason, message)
  return cjson.encode({ refused = reason, message = message })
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
  local position = string.format("%013d:%s", entry.claimed_ms, entry.id)
  if entry.state == "unknown" and is_guarded(entry) then
    redis.call("ZADD", key("unknown", ""), 0, position)
    redis.call("ZADD", key("unknown", entry.organisation), 0, position)
    redis.call("HSET", key("unknown-ledgers"), entry.id, entry.ledger)
  elseif redis.call("ZREM", key("unknown", ""), position) == 1 then
    redis.call("ZREM", key("unknown", entry.organisation), position)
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

-- A run is in `due` from submit to end: at its queue's limit, or at the end of its lease.
local function enqueue(run)
  run.phase = "queued"
  run.queued_ms = run.queued_ms or now
  save_run(run)
  redis.call("ZADD", key("queue", run.pool), run.created_ms, run.id)
  redis.call("ZADD", key("due", run.pool), run.queued_ms + run.queue_limit_ms, run.id)
  announce("queue", run.pool)
end

local function stop_clock(run)
  if run.started_ms then
    run.used_ms = run.used_ms + now - run.started_ms
    run.started_ms, run.queued_ms = nil, nil
  end
end

local function pass_on(ledger)
  ledger.holder = redis.call("LPOP", key("waiting", ledger.key)) or nil
  if ledger.holder then
    enqueue(load_run(ledger.holder))
  end
end

-- The one way in which a run ends. What is open becomes unknown, and unknown outranks every other reason.
local function finish(run, reason, message, failed_step)
  local ledger = load_ledger(run.ledger)
  local holds = ledger.holder == run.id
  local unknown
  run.safe_to_retry = holds
  for _, entry in pairs(load_entries(run.ledger)) do
    if holds and entry.state == "claimed" then
      entry.state, entry.why = "unknown", "the run ended before it saw the outcome"
      save_entry(entry)
    end
    run.safe_to_retry = run.safe_to_retry and not may_have_worked(entry)
    if entry.state == "unknown" and is_guarded(entry) and (not unknown or entry.number > unknown.number) then
      unknown = entry
    end
  end
  if unknown then
    local cause = (reason == "effect_unknown" or message == "") and "" or " (" .. message .. ")"
    reason, failed_step = "effect_unknown", unknown.step
    message = string.format(
      "step %d (%s) may or may not have happened: %s%s. Look at the site, then run `paddock effects resolve %s`",
      unknown.step, unknown.kind, unknown.why, cause, unknown.id)
  end
  stop_clock(run)
  run.phase, run.ended_ms, run.last_entry = "ended", now, ledger.entries
  run.reason, run.message, run.failed_step, run.step_digests = reason, message, failed_step, nil
  save_run(run)
  redis.call("DEL", key("spec", run.id))
  redis.call("ZREM", key("queue", run.pool), run.id)
  redis.call("ZREM", key("due", run.pool), run.id)
  redis.call("ZADD", key("unarchived"), now, run.id)
  redis.call("HINCRBY", key("outcomes"), reason, 1)
  if not unknown then
    for _, name in ipairs({ key("run", run.id), key("output", run.id), key("request", run.request) }) do
      redis.call("PEXPIRE", name, RETENTION_MS)
    end
  end
  if holds then
    if reason == "unspecified" and not run.reused_from then
      ledger.passed_by, ledger.passed_digest = run.id, run.digest
      redis.call("DEL", key("checkpoints", run.ledger))
    end
    pass_on(ledger)
    save_ledger(ledger)
    retain(ledger)
  else
    redis.call("LREM", key("waiting", run.ledger), 0, run.id)
  end
  announce("run", run.id)
end

-- For an attempt that lost its node or its browser.
local function retry_or_finish(run, cause)
  stop_clock(run)
  if run.cancelled then
    finish(run, "cancelled", run.cancelled, 0)
  elseif run.used_ms >= run.time_ms then
    finish(run, "budget_time", "the run's time ran out, and " .. cause, 0)
  elseif run.attempts >= MAX_ATTEMPTS then
    finish(run, "node_lost", string.format("all %d attempts were lost; in the last, %s", MAX_ATTEMPTS, cause), 0)
  else
    enqueue(run)
  end
end

-- A run with what its result is made from.
local function snapshot(run)
  return { run = run, entries = load_entries(run.ledger), output = redis.call("GET", key("output", run.id)) or nil }
end
