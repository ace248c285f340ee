-- Extends leases, never far past the run's time. The first renewal starts the attempt and its clock.

local renewals = {}
for _, lease in ipairs(args.leases) do
  local run = leased_run(lease)
  if run then
    if not run.started_ms then
      run.started_ms, run.attempts = now, run.attempts + 1
      save_run(run)
    end
    local ends = math.min(now + args.lease_ms, run.started_ms + run.time_ms - run.used_ms + GRACE_MS)
    redis.call("ZADD", key("due", run.pool), ends, run.id)
    if ends > now then
      local name = string.format("%s:%d", run.id, run.token)
      renewals[name] = { remaining_ms = ends - now, cancelled = run.cancelled ~= nil }
    end
  end
end
return ok(renewals)
