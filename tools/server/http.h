// HTTP connections, each on a thread of its own, with limits on their number, sizes and times.
#pragma once

#include <functional>

#include "tools/server/exchange.h"
#include "tools/server/os.h"

namespace glyd::server {

struct HttpService {
  Quota& connections;
  std::function<void(Exchange&)> answer;  // it may throw an ApiError
  std::function<void(int status)> count;  // called for every response
};

// Serves a listener that is listening. After `stop`, it closes the listener, and returns once the
// requests that had begun are answered.
void ServeHttp(Listener listener, const Stop& stop, const HttpService& service);

}  // namespace glyd::server
