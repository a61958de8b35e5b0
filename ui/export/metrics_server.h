#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "common/base/result.h"

namespace prometheus {
class Collectable;
}  // namespace prometheus

namespace numatop::ui {

struct ListenAddress {
    std::string host = "127.0.0.1";  // numeric
    uint16_t port = 9868;            // 0 is any free one

    std::string text() const;
};

// "127.0.0.1:9868", "[::1]:9868", "localhost:9868"; a port alone is on loopback.
Result<ListenAddress> parse_listen_address(std::string_view text);

// Answers GET /metrics from a thread of its own, until the program exits. The result has the port
// that it really got.
Result<ListenAddress> start_metrics_server(const ListenAddress& address,
                                           const std::shared_ptr<prometheus::Collectable>& metrics);

}  // namespace numatop::ui
