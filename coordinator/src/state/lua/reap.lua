-- Ends the runs of private pools whose command is gone or leaving. A live command listens on its pool's channel.
-- Webhooks that it has not delivered are left for `paddock up`.

for _, pool in ipairs(redis.call("SMEMBERS", key("private-pools"))) do
  if pool == args.leaving or redis.call("PUBSUB", "NUMSUB", key("alive", pool))[2] == 0 then
    for _, id in ipairs(redis.call("ZRANGE", key("due", pool), 0, -1)) do
      finish(load_run(id), "cancelled", "the command that started the run ended first", 0)
    end
    local orphans = key("webhooks", "orphans")
    if redis.call("EXISTS", key("webhooks", pool)) == 1 then
      redis.call("ZUNIONSTORE", orphans, 2, orphans, key("webhooks", pool))
    end
    redis.call("DEL", key("policy", pool), key("clocks", pool), key("webhooks", pool))
    redis.call("SREM", key("private-pools"), pool)
  end
end
return ok()
