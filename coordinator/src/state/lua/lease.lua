-- Gives a run to each of `nodes`, which have the same labels, for as long as there are runs that they may take. Each
-- comes under a new token, with all that decides how it goes on.

-- For each organisation: how many runs one call may find to be waiting in the wrong place, and move.
local MAX_MOVES = 50
local RANKS_AT_ONCE = 16
-- Less than any organisation's turn.
local MOMENT = 1e-4
local pool, leased, moves, unmet, has_more = args.pool, {}, {}, {}, false

if tonumber(redis.call("HGET", key("policy", pool), "version") or 0) < args.policy_version then
  return ok({ is_stale = true })
end

local function is_open(lane)
  local selector, sites = lane:match("(.*)|(.*)")
  for site in sites:gmatch("%S+") do
    local limits = rule(pool, "site:" .. site) or {}
    local running = tonumber(redis.call("HGET", key("busy-sites", pool), site) or 0)
    if limits.paused or running >= (limits.max_running or math.huge) then
      return false
    end
  end
  for label in selector:gmatch("%S+") do
    if not args.labels[label] then
      unmet[selector] = true
      return false
    end
  end
  return true
end

local function first_in_line(organisation)
  local id, best
  for _, lane in ipairs(redis.call("SMEMBERS", key("lanes", pool, organisation))) do
    local head = is_open(lane) and redis.call("ZRANGE", key("lanes", pool, organisation, lane), 0, 0, "WITHSCORES")
    if head and (not best or tonumber(head[2]) < best) then
      id, best = head[1], tonumber(head[2])
    end
  end
  return id and load_run(id)
end

-- A lock may have been taken, or a site rule made, since a run was placed.
local function take_from(organisation)
  while (moves[organisation] or 0) < MAX_MOVES do
    local run = first_in_line(organisation)
    if not run then
      return nil
    end
    displace(run)
    if is_open(lane_of(run)) and not is_locked_out(run) then
      return run
    end
    place(run)
    save_run(run)
    moves[organisation] = (moves[organisation] or 0) + 1
  end
  has_more = true
end

local function take()
  for start = 0, math.huge, RANKS_AT_ONCE do
    local ranked = redis.call("ZRANGE", key("ready", pool), start, start + RANKS_AT_ONCE - 1)
    for _, organisation in ipairs(ranked) do
      local run = (args.organisation or organisation) == organisation and take_from(organisation)
      if run then
        return run
      end
    end
    if #ranked < RANKS_AT_ONCE then
      return nil
    end
  end
end

for index, node in ipairs((rule(pool, "farm") or {}).paused and {} or args.nodes) do
  local run = take()
  if not run then
    break
  end
  local share = load_share(pool, run.organisation)
  redis.call("HSET", key("clocks", pool), "pass", math.max(share.pass, last_pass(pool)))
  share.pass, share.served_ms = share.pass + 1 / (quota(pool, run.organisation).weight or 1), now
  redis.call("HSET", key("shares", pool), run.organisation, cjson.encode(share))
  count(run, -1, 1)
  -- Those that come with one run at a time must not go ahead of one that waits, time after time.
  local last = share.queued == 1
    and redis.call("ZREVRANGEBYSCORE", key("ready", pool), "(0", "-inf", "WITHSCORES", "LIMIT", 0, 1)[2]
  if last then
    redis.call("HSET", key("clocks", pool), "pass", math.max(tonumber(last) - IDLE_RANK + MOMENT, last_pass(pool)))
  end
  if run.lock ~= "" then
    redis.call("SET", lock_key("lock", run), run.id)
  end
  -- The clock keeps tokens rising even if a failover has lost the last one.
  run.phase, run.node, run.token = "running", node, math.max(run.token + 1, now)
  save_run(run)
  redis.call("ZREM", key("queue", pool), run.id)
  redis.call("ZADD", key("due", pool), now + args.lease_ms, run.id)
  leased[index] = {
    run = run,
    spec = redis.call("GET", key("spec", run.id)),
    ledger = load_ledger(run.ledger),
    entries = load_entries(run.ledger),
    checkpoints = read_hash(key("checkpoints", run.ledger)),
  }
end

for organisation in pairs(moves) do
  save_share(pool, organisation, load_share(pool, organisation))
end
return ok({ leased = leased[1] and leased, has_more = has_more, unmet = unmet })
