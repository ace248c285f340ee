-- Makes a webhook due again in `retry_ms`, with its count of `tries`, or, without that, forgets it.

if args.retry_ms then
  if redis.call("ZADD", key("webhooks", args.pool), "XX", "CH", now + args.retry_ms, args.id) == 1 then
    redis.call("HSET", key("webhook-tries"), args.id, args.tries)
  end
else
  redis.call("ZREM", key("webhooks", args.pool), args.id)
  redis.call("HDEL", key("webhook-tries"), args.id)
  redis.call("DEL", webhook_key(args.id))
end
return ok()
