#include "ui/export/json_writer.h"

#include <absl/strings/str_replace.h>

#include <cmath>

#include "common/base/safe_text.h"

namespace numatop::ui {
namespace {

// The document's fields and the items of its lists each start a line.
constexpr int kDeepestLineBreak = 2;

std::string escaped(const std::string& text, JsonWriter::Within within) {
    const char* less = within == JsonWriter::Within::html ? "\\u003c" : "<";
    return absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"<", less}});
}

}  // namespace

size_t embedded_size(const std::string& text) {
    return escaped(text, JsonWriter::Within::html).size();
}

void JsonWriter::value(std::string_view untrusted) {
    token("\"");
    if (within_ == Within::file && is_plain_ascii(untrusted) &&
        untrusted.find('"') == untrusted.npos && untrusted.find('\\') == untrusted.npos) {
        *out_ << untrusted;
    } else {
        *out_ << escaped(printable(untrusted), within_);
    }
    *out_ << "\"";
}

void JsonWriter::value(double number) {
    std::isfinite(number) ? token(fmt::to_string(number)) : null();
}

JsonWriter& JsonWriter::key(std::string_view name) {
    token("\"");
    *out_ << name << "\": ";
    follows_value_ = false;
    return *this;
}

void JsonWriter::token(std::string_view text) {
    if (follows_value_) *out_ << (depth_ <= kDeepestLineBreak ? ",\n " : ", ");
    *out_ << text;
    follows_value_ = true;
}

void JsonWriter::open(std::string_view bracket) {
    token(bracket);
    follows_value_ = false;
    ++depth_;
}

void JsonWriter::close(std::string_view bracket) {
    *out_ << bracket << (--depth_ == 0 ? "\n" : "");
    follows_value_ = true;
}

}  // namespace numatop::ui
