#include "ui/export/metrics_server.h"

#include <absl/strings/ascii.h>
#include <netdb.h>
#include <prometheus/exposer.h>

#include "common/base/text.h"
#include "common/base/unique_fd.h"

namespace numatop::ui {
namespace {

using SocketAddress = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

// Null unless the host is numeric: no name server is asked.
SocketAddress socket_address_of(const ListenAddress& address) {
    const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    const int error =
        ::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found);
    return {error == 0 ? found : nullptr, ::freeaddrinfo};
}

// The library does not say why it could not listen, so the same steps are taken again.
Failure explain_failure_to_listen(const ListenAddress& address, const std::exception& error) {
    if (const SocketAddress found = socket_address_of(address)) {
        const UniqueFd socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
        if (!socket || ::bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0) {
            const Error cause = fail_errno("cannot listen on {}", address.text()).value();
            return fail("{}; choose another address with --listen", cause.message);
        }
    }
    return fail("cannot listen on {}: {}", address.text(), error.what());
}

}  // namespace

std::string ListenAddress::text() const {
    return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                               : fmt::format("[{}]:{}", host, port);
}

Result<ListenAddress> parse_listen_address(std::string_view text) {
    text = trimmed(text);
    const size_t colon = text.rfind(':');
    const auto port = parse_integer<uint16_t>(text.substr(colon + 1));
    if (!port)
        return fail("'{}' does not end in a port from 0 to 65535, as in 127.0.0.1:9868", text);

    ListenAddress address{.port = *port};
    std::string host(colon == std::string_view::npos ? "" : text.substr(0, colon));
    absl::AsciiStrToLower(&host);
    if (host.empty() || host == "localhost") return address;
    const bool bracketed = host.starts_with('[') && host.ends_with(']');
    address.host = bracketed ? host.substr(1, host.size() - 2) : host;
    const SocketAddress found = socket_address_of(address);
    // The C library would also take "0" for every interface.
    const bool is_whole =
        bracketed ? host.find(':') != std::string::npos : std::ranges::count(host, '.') == 3;
    if (!found || !is_whole) {
        return fail(
            "'{}' is not an address such as 127.0.0.1, [::1], or 0.0.0.0 for every interface",
            host);
    }
    return address;
}

Result<ListenAddress> start_metrics_server(
    const ListenAddress& address, const std::shared_ptr<prometheus::Collectable>& metrics) {
    struct Server {
        std::shared_ptr<prometheus::Collectable> metrics;
        prometheus::Exposer exposer;
    };
    // Never freed, since stopping the library's threads takes 2 s.
    static Server* server = nullptr;
    try {
        // A client that says nothing holds a thread until the time is up.
        const std::vector<std::string> options{
            "listening_ports", address.text(), "num_threads", "8", "request_timeout_ms", "3000"};
        server = new Server{metrics, prometheus::Exposer(options)};
    } catch (const std::exception& error) {
        return explain_failure_to_listen(address, error);
    }
    server->exposer.RegisterCollectable(metrics);
    return ListenAddress{address.host,
                         static_cast<uint16_t>(server->exposer.GetListeningPorts().at(0))};
}

}  // namespace numatop::ui
