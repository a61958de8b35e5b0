#include "amd/gpu/uri.h"

#include <absl/strings/ascii.h>

#include "common/base/text.h"

namespace numatop::gpu {
namespace {

Result<std::string> percent_decoded(std::string_view text) {
    std::string bytes;
    for (size_t at = 0; at < text.size(); ++at) {
        if (text[at] != '%') {
            bytes += text[at];
            continue;
        }
        const std::string_view digits = text.substr(at + 1, 2);
        const auto byte = parse_integer<uint8_t>(digits, 16);
        if (!byte || trimmed(digits).size() != 2) return fail("% needs two hexadecimal digits");
        bytes += static_cast<char>(*byte);
        at += 2;
    }
    if (bytes.find('\0') != std::string::npos) return fail("its path holds a NUL byte");
    if (bytes.empty()) return fail("it has no path");
    return bytes;
}

// As C writes numbers.
std::optional<uint64_t> parse_c_number(std::string_view text) {
    const bool octal = text.size() > 1 && text[0] == '0' && absl::ascii_isdigit(text[1]);
    return octal ? parse_integer(text, 8) : parse_number(text);
}

Status parse_uri_range(std::string_view query, Uri& uri) {
    for (const std::string_view field : split(query, "&")) {
        const size_t equals = field.find('=');
        const std::string key = absl::AsciiStrToLower(std::string(field.substr(0, equals)));
        if (key != "offset" && key != "size") continue;  // a newer runtime may say more
        if (equals == std::string_view::npos) return fail("its {} has no value", key);
        const auto number = parse_c_number(field.substr(equals + 1));
        if (!number) return fail("its {} is not a number that fits 64 bits", key);
        if (key == "offset") uri.offset = *number;
        // The runtime writes a size of 0 where it does not know one.
        if (key == "size" && *number != 0) uri.size = number;
    }
    if (uri.size > UINT64_MAX - uri.offset) return fail("its offset plus its size overflows");
    return {};
}

Result<Uri> parse_uri_parts(std::string_view text) {
    const size_t separator = text.find("://");
    const std::string scheme = absl::AsciiStrToLower(std::string(text.substr(0, separator)));
    if (separator == std::string_view::npos || (scheme != "file" && scheme != "memory")) {
        return fail("it starts with neither file:// nor memory://");
    }
    text.remove_prefix(separator + 3);
    const size_t query = text.find_first_of("#?");
    Uri uri;
    if (query != std::string_view::npos) TRY(parse_uri_range(text.substr(query + 1), uri));
    if (scheme == "file") {
        uri.path = TRY(percent_decoded(text.substr(0, query)));
        return uri;
    }
    const auto pid = parse_integer<int32_t>(text.substr(0, query));
    if (!pid || *pid <= 0) return fail("it has no process id");
    if (uri.offset == 0) return fail("it has no address, as #offset=ADDRESS");
    uri.pid = ProcessId{*pid};
    return uri;
}

}  // namespace

Result<Uri> parse_uri(std::string_view text) {
    auto uri = parse_uri_parts(trimmed(text));
    if (!uri) return fail("'{}' is not a code object URI: {}", text, uri.error().message);
    return uri;
}

std::string format_uri(const Uri& uri) {
    std::string text = uri.pid ? fmt::format("memory://{}", raw(*uri.pid)) : "file://";
    for (const unsigned char byte : uri.path) {
        if (absl::ascii_isalnum(byte) ||
            std::string_view("/_.~-").find(byte) != std::string::npos) {
            text += static_cast<char>(byte);
        } else {
            text += fmt::format("%{:02X}", byte);
        }
    }
    text +=
        uri.pid ? fmt::format("#offset={:#x}", uri.offset) : fmt::format("#offset={}", uri.offset);
    return uri.size ? fmt::format("{}&size={}", text, *uri.size) : text;
}

}  // namespace numatop::gpu
