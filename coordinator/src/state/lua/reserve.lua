-- Sets a model call's worst case aside, if it fits in what the run and its organisation's day have left.
-- Returns the day. A reservation that is never adjusted stays spent.

local run = leased_run(args.lease)
if not run then
  return lease_lost()
end
if args.replan and run.replans >= run.max_replans then
  return refuse("budget_replans", string.format("the agent has used its %d re-plans", run.max_replans))
end
local day = math.floor(now / 86400000)
local spent_today = tonumber(redis.call("GET", key("spend", day, run.organisation)) or 0)
if run.cost + args.amount > run.max_cost then
  return refuse("budget_cost", string.format(
    "the next model call could cost $%.4f, and $%.4f of the run's $%.4f is left; raise `budget.cost_usd`",
    args.amount / 1e6, math.max(run.max_cost - run.cost, 0) / 1e6, run.max_cost / 1e6))
end
if spent_today + args.amount > args.daily_cap then
  return refuse("budget_cost",
    "the next model call could pass the organisation's daily cap; wait for midnight UTC, or have an operator raise it")
end
run.cost, run.replans = run.cost + args.amount, run.replans + (args.replan and 1 or 0)
save_run(run)
redis.call("SET", key("spend", day, run.organisation),
  string.format("%d", spent_today + args.amount), "EX", 2 * 86400)
return ok(day)
