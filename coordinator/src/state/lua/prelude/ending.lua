-- How attempts and runs end.

local function stop_clock(run)
  if run.started_ms then
    run.used_ms = run.used_ms + now - run.started_ms
    run.started_ms, run.queued_ms = nil, nil
  end
end

-- The next run's time in the queue begins now, unless it has been waiting behind one that no node took.
local function pass_on(ledger, ended)
  ledger.holder = redis.call("LPOP", key("waiting", ledger.key)) or nil
  if ledger.holder then
    local run = load_run(ledger.holder)
    if ended.reason == "queue_timeout" then
      run.queued_ms, run.paused_ms = run.created_ms, ended.paused_ms
    end
    enqueue(run)
    count(run, 0, 0)
  end
end

-- For the console's plots: a day of runs that ended, and of what they cost, by the minute.
local function add_to_history(run)
  local hour, minute = key("history", math.floor(now / 3600000)), math.floor(now / 60000)
  redis.call("HINCRBY", hour, minute .. (run.reason == "unspecified" and ":passed" or ":others"), 1)
  if run.cost > 0 then
    redis.call("HINCRBY", hour, minute .. ":cost", string.format("%d", run.cost))
  end
  redis.call("EXPIRE", hour, 25 * 3600)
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
  displace(run)
  count(run, run.phase == "queued" and -1 or 0, run.phase == "running" and -1 or 0)
  release_lock(run)
  run.phase, run.ended_ms, run.last_entry = "ended", now, ledger.entries
  run.reason, run.message, run.failed_step, run.step_digests = reason, message, failed_step, nil
  save_run(run)
  redis.call("DEL", key("spec", run.id))
  redis.call("ZREM", key("queue", run.pool), run.id)
  redis.call("ZREM", key("due", run.pool), run.id)
  for _, owner in ipairs(owners(run)) do
    redis.call("ZREM", key("live", owner), position(run))
  end
  redis.call("ZADD", key("unarchived"), now, run.id)
  redis.call("HINCRBY", key("outcomes"), reason, 1)
  add_to_history(run)
  redis.call("PEXPIRE", key("request", run.request), RETENTION_MS)
  if redis.call("EXISTS", webhook_key(run.id)) == 1 then
    redis.call("ZADD", key("webhooks", run.pool), now, run.id)
    announce("webhook", run.pool)
  end
  if holds then
    if run.reused_from then
      ledger.last_run = run.id
    end
    if reason == "unspecified" and not run.reused_from then
      ledger.passed_by, ledger.passed_digest = run.id, run.digest
      redis.call("DEL", key("checkpoints", run.ledger))
    end
    pass_on(ledger, run)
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
    count(run, 1, -1)
  end
end

-- A run with what its result is made from.
local function snapshot(run)
  return { run = run, entries = load_entries(run.ledger), output = redis.call("GET", key("output", run.id)) or nil }
end
