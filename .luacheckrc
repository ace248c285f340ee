-- Redis runs Lua 5.1, and each script runs with the files of prelude/ in front of it.
std = "lua51"
read_globals = { "ARGV", "KEYS", "cjson", "redis" }

local folder = "coordinator/src/state/lua/"
local shared = {}
for _, part in ipairs({ "base", "ledger", "queue", "ending" }) do
  local path, earlier, used_later = folder .. "prelude/" .. part .. ".lua", {}, {}
  for name, definition in pairs(shared) do
    earlier[name] = definition
  end
  for line in io.lines(path) do
    local name = line:match("^local function ([%w_]+)") or line:match("^local ([%w_]+)")
    if name then
      shared[name] = { other_fields = true, read_only = false }
      table.insert(used_later, "211/" .. name)
    end
  end
  files[path] = { read_globals = earlier, ignore = used_later }
end
files[folder .. "*.lua"] = { read_globals = shared }
