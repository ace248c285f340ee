-- Replaces a sealed spec or checkpoint, unless it has changed or gone since it was read.

local value = args.value
if value.entry == cjson.null then
  if redis.call("GET", value.key) == value.sealed then
    redis.call("SET", value.key, args.replacement, "KEEPTTL")
  end
elseif redis.call("HGET", value.key, value.entry) == value.sealed then
  redis.call("HSET", value.key, value.entry, args.replacement)
end
return ok()
