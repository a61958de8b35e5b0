#include "ui/export/metrics_server.h"

#include <absl/strings/ascii.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netdb.h>
#include <prometheus/collectable.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <thread>

#include "common/base/text.h"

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

uint16_t port_of(int socket) {
    sockaddr_in6 bound{};  // an IPv4 address has its port in the same place
    socklen_t size = sizeof bound;
    ::getsockname(socket, reinterpret_cast<sockaddr*>(&bound), &size);
    return ntohs(bound.sin6_port);
}

void answer_scrape(evhttp_request* request, void* metrics) {
    const std::string text = prometheus::TextSerializer().Serialize(
        static_cast<const prometheus::Collectable*>(metrics)->Collect());
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                      "text/plain; version=0.0.4; charset=utf-8");
    evbuffer_add(evhttp_request_get_output_buffer(request), text.data(), text.size());
    evhttp_send_reply(request, HTTP_OK, "OK", nullptr);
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
    constexpr int kIdleSeconds = 10, kLongestRequest = 16 << 10;
    const SocketAddress found = socket_address_of(address);
    // One thread serves every connection, so that those that say nothing hold up no other. It runs
    // until the program exits, so nothing here is freed.
    static event_base* events = nullptr;
    events = event_base_new();
    evconnlistener* listener =
        evconnlistener_new_bind(events, nullptr, nullptr, LEV_OPT_REUSEABLE | LEV_OPT_CLOSE_ON_EXEC,
                                SOMAXCONN, found->ai_addr, static_cast<int>(found->ai_addrlen));
    if (listener == nullptr) {
        const Error cause = fail_errno("cannot listen on {}", address.text()).value();
        return fail("{}; choose another address with --listen", cause.message);
    }
    // Out of descriptors, the loop would spin until idle connections time out.
    evconnlistener_set_error_cb(listener, [](evconnlistener* /*listener*/, void* /*server*/) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    });
    evhttp* server = evhttp_new(events);
    evhttp_set_timeout(server, kIdleSeconds);
    evhttp_set_max_headers_size(server, kLongestRequest);
    evhttp_set_max_body_size(server, 0);
    evhttp_set_allowed_methods(server, EVHTTP_REQ_GET);
    evhttp_set_cb(server, "/metrics", answer_scrape, metrics.get());
    evhttp_bind_listener(server, listener);
    const uint16_t port = port_of(evconnlistener_get_fd(listener));
    std::thread([metrics] { event_base_dispatch(events); }).detach();
    return ListenAddress{address.host, port};
}

}  // namespace numatop::ui
