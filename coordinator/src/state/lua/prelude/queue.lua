-- The queue. A waiting run is in one lane: a sorted set of one organisation's runs that any node can either all take
-- or not, because they have the same selector and the same site rules. So choosing a run never walks over runs.
-- A run that waits for a lock is in one of that lock's lanes instead.

-- Above any run's place in the order of arrival, and with every priority still exact in a double.
local PRIORITY_STEP = 2 ^ 45
-- Below the rank of every organisation that has a run on a node.
local IDLE_RANK = -2 ^ 36
local MAX_LOCK_RIVALS = 32

-- A rule of the operator's, which coordinators copy here from the directory: `farm`, `org:NAME` or `site:PATTERN`.
local rules = {}
local function rule(pool, name)
  local id = pool .. " " .. name
  if rules[id] == nil then
    local text = redis.call("HGET", key("policy", pool), name)
    rules[id] = text and cjson.decode(text)
  end
  return rules[id]
end

local function quota(pool, organisation)
  return rule(pool, "org:" .. organisation) or rule(pool, "org:*") or {}
end

-- What an organisation has in the pool. `pass` grows with each run that it is given, the slower the more it weighs.
local function load_share(pool, organisation)
  local text = redis.call("HGET", key("shares", pool), organisation)
  return text and cjson.decode(text) or { running = 0, queued = 0, bytes = 0, pass = 0, served_ms = now }
end

-- An organisation that begins to wait has at least this `pass`, so none saves up turns while it has nothing queued.
local function last_pass(pool)
  return tonumber(redis.call("HGET", key("clocks", pool), "pass") or 0)
end

-- Also ranks the organisation among those that can be given a run. One with no run on a node goes first, and those
-- take turns by weight. The others follow by busy slots for their weight.
local function save_share(pool, organisation, share)
  local limits = quota(pool, organisation)
  local is_ready = not limits.paused and share.running < (limits.max_running or math.huge)
    and redis.call("EXISTS", key("lanes", pool, organisation)) == 1
  if is_ready then
    if tonumber(redis.call("ZSCORE", key("ready", pool), organisation) or 0) >= 0 then
      share.pass = math.max(share.pass, last_pass(pool))
    end
    local rank = share.running == 0 and IDLE_RANK + share.pass or share.running / (limits.weight or 1)
    redis.call("ZADD", key("ready", pool), rank, organisation)
  else
    redis.call("ZREM", key("ready", pool), organisation)
  end
  if share.running + share.queued == 0 then
    redis.call("HDEL", key("shares", pool), organisation)
    if redis.call("EXISTS", key("shares", pool)) == 0 then
      redis.call("HDEL", key("clocks", pool), "pass")
    end
  else
    redis.call("HSET", key("shares", pool), organisation, cjson.encode(share))
  end
  return is_ready
end

-- Counts a run in or out of its organisation's share and its sites' load. Coordinators are told if that leaves work.
local function count(run, queued, running)
  local share = load_share(run.pool, run.organisation)
  share.queued, share.running = share.queued + queued, share.running + running
  share.bytes = share.bytes + queued * run.spec_bytes
  local has_work = save_share(run.pool, run.organisation, share)
  for site in (running == 0 and "" or run.sites):gmatch("%S+") do
    if redis.call("HINCRBY", key("busy-sites", run.pool), site, running) <= 0 then
      redis.call("HDEL", key("busy-sites", run.pool), site)
    end
    has_work = has_work or rule(run.pool, "site:" .. site)
  end
  if has_work and running <= 0 then
    announce("queue", run.pool)
  end
end

-- The selector, a bar, and the patterns of the site rules that hold for the run.
local function lane_of(run)
  local lane = run.selector .. "|"
  for site in run.sites:gmatch("%S+") do
    lane = rule(run.pool, "site:" .. site) and lane .. " " .. site or lane
  end
  return lane
end

local function lock_key(part, run)
  return key(part, run.organisation, run.lock)
end

local function is_locked_out(run)
  return run.lock ~= "" and (redis.call("GET", lock_key("lock", run)) or run.id) ~= run.id
end

-- Puts a queued run where it must wait. The caller saves it, and its share.
local function place(run)
  if is_locked_out(run) then
    run.lanes, run.lane = lock_key("lock-lanes", run), table.concat({ run.pool, run.selector, run.sites }, "|")
  else
    run.lanes, run.lane = key("lanes", run.pool, run.organisation), lane_of(run)
  end
  redis.call("ZADD", run.lanes .. ":" .. run.lane, run.sequence - run.priority * PRIORITY_STEP, run.id)
  redis.call("SADD", run.lanes, run.lane)
end

local function displace(run)
  if run.lane then
    redis.call("ZREM", run.lanes .. ":" .. run.lane, run.id)
    if redis.call("EXISTS", run.lanes .. ":" .. run.lane) == 0 then
      redis.call("SREM", run.lanes, run.lane)
    end
    run.lanes, run.lane = nil, nil
  end
end

-- For a run that has ended. If its lock is then free, the first of each of the lock's lanes may try for it: one alone
-- might be waiting for its site or its node.
local function release_lock(run)
  if run.lock == "" or is_locked_out(run) then
    return
  end
  redis.call("DEL", lock_key("lock", run))
  local lanes = lock_key("lock-lanes", run)
  for _, lane in ipairs(redis.call("SRANDMEMBER", lanes, MAX_LOCK_RIVALS)) do
    local rival = load_run(redis.call("ZRANGE", lanes .. ":" .. lane, 0, 0)[1])
    displace(rival)
    place(rival)
    save_run(rival)
    count(rival, 0, 0)
  end
end

-- How long the pauses that concern a run have lasted in all, and whether one lasts now.
local function paused_ms(run)
  local names, total, is_paused = { "farm", "org:" .. run.organisation }, 0, false
  for site in run.sites:gmatch("%S+") do
    names[#names + 1] = "site:" .. site
  end
  for _, text in ipairs(redis.call("HMGET", key("clocks", run.pool), unpack(names))) do
    local clock = text and cjson.decode(text) or { total = 0 }
    total, is_paused = total + clock.total + now - (clock.since or now), is_paused or clock.since ~= nil
  end
  return total, is_paused
end

-- A run is in `due` from submit to end: at its queue's limit, or at the end of its lease. The caller counts it.
local function enqueue(run)
  run.phase = "queued"
  if not run.queued_ms then
    run.queued_ms, run.paused_ms = now, paused_ms(run)
  end
  place(run)
  save_run(run)
  redis.call("ZADD", key("queue", run.pool), run.queued_ms, run.id)
  redis.call("ZADD", key("due", run.pool), run.queued_ms + run.queue_limit_ms, run.id)
end
