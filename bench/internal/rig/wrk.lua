local lines, path, body, head

function init(args)
  lines, path, body = assert(io.open(args[1])), args[3], args[4]
  head = " HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer " .. args[2] .. "\r\n"
end

function request()
  local line = assert(lines:read(), "the file of lines is too short")
  if body == "" then
    return "GET " .. path:format(line) .. head .. "\r\n"
  end
  local text = body:format(line, line)
  return "POST " .. path .. head .. "Content-Type: application/json\r\nContent-Length: " .. #text .. "\r\n\r\n" .. text
end

function done(summary, latency)
  local e = summary.errors
  print(("figures: %d %d %d %.0f %.0f %.0f"):format(summary.requests, e.status, e.connect + e.read + e.write + e.timeout,
    summary.duration * 1000, latency:percentile(50) * 1000, latency:percentile(99) * 1000))
end
