#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/ids.h"
#include "ui/export/text_sink.h"

namespace numatop::ui {

// Streams one JSON document. A tree of the whole would take gigabytes for a large profile.
class JsonWriter {
public:
    // Inside an HTML element, no "<" may appear.
    enum class Within : uint8_t { file, html };

    explicit JsonWriter(TextSink& out, Within within = Within::file)
        : out_(&out), within_(within) {}

    void null() { token("null"); }
    void value(std::string_view untrusted);  // passes through printable()
    void value(double number);
    void value(std::same_as<bool> auto truth) { token(truth ? "true" : "false"); }
    template <std::integral Integer>
        requires(!std::same_as<Integer, bool>)
    void value(Integer number) {
        const fmt::format_int digits(number);
        token({digits.data(), digits.size()});
    }
    // An address is a hexadecimal string, since many readers round large numbers.
    template <typename Id>
        requires std::is_enum_v<Id>
    void value(Id id) {
        if constexpr (Address<Id>) {
            value(fmt::format("{:#x}", raw(id)));
        } else {
            std::cmp_equal(raw(id), -1) ? null() : value(raw(id));
        }
    }
    template <typename T>
    void value(const std::optional<T>& maybe) {
        maybe ? value(*maybe) : null();
    }
    template <typename T>
    void value(const std::vector<T>& items) {
        array([&] {
            for (const T& item : items) value(item);
        });
    }

    // The next value belongs to this name, which must need no escapes.
    JsonWriter& key(std::string_view name);

    template <typename T>
    void field(std::string_view name, const T& content) {
        key(name).value(content);
    }

    void object(auto write_fields) {
        open("{");
        write_fields();
        close("}");
    }

    void array(auto write_values) {
        open("[");
        write_values();
        close("]");
    }

    // An array with one object for each item.
    void objects(std::string_view name, const auto& items, auto write_fields) {
        key(name).array([&] {
            for (const auto& item : items) object([&] { write_fields(item); });
        });
    }

private:
    void token(std::string_view text);
    void open(std::string_view bracket);
    void close(std::string_view bracket);

    TextSink* out_;
    Within within_;
    bool follows_value_ = false;
    int depth_ = 0;
};

// Of printable text as a JSON string within HTML.
size_t embedded_size(const std::string& text);

}  // namespace numatop::ui
