#include "sym/hotspot/names.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "common/base/path_name.h"
#include "common/base/text.h"

namespace numatop::sym::hotspot {
namespace {

constexpr int kLineBits = 16;
constexpr size_t kMaxNameTableBytes = 64 << 20, kBytesPerName = 160;

// Takes one type from the front of a signature.
std::optional<std::string> take_type(std::string_view& signature) {
    constexpr std::string_view kLetters = "BCDFIJSZ";
    constexpr std::array kPrimitives{"byte", "char", "double", "float",
                                     "int",  "long", "short",  "boolean"};
    const size_t dimensions = signature.find_first_not_of('[');
    if (dimensions == signature.npos) return std::nullopt;
    signature.remove_prefix(dimensions);
    const size_t primitive = kLetters.find(signature.front());
    const size_t last = signature.front() == 'L' ? signature.find(';') : 0;
    if (last == signature.npos || (last == 0 && primitive == kLetters.npos)) return std::nullopt;
    std::string type(last == 0 ? kPrimitives[primitive] : base_name(signature.substr(1, last - 1)));
    signature.remove_prefix(last + 1);
    for (size_t dimension = 0; dimension < dimensions; ++dimension) type += "[]";
    return type;
}

bool is_of_the_jdk(std::string_view holder) {
    return holder.starts_with("java/") || holder.starts_with("jdk/") || holder.starts_with("sun/");
}

}  // namespace

std::optional<std::string> java_name_of(const MethodSymbols& method) {
    std::string_view signature = method.signature;
    if (method.holder.empty() || method.name.empty() || !signature.starts_with('(')) return {};
    std::vector<std::string> parameters;
    for (signature.remove_prefix(1); !signature.starts_with(')');) {
        auto type = take_type(signature);
        if (!type) return std::nullopt;
        parameters.push_back(*std::move(type));
    }
    // The name of a hidden class, as of a lambda, ends with its address.
    std::string holder = method.holder.substr(0, method.holder.rfind("+0x"));
    std::ranges::replace(holder, '/', '.');
    return fmt::format("{}.{}({})", holder, method.name, fmt::join(parameters, ", "));
}

NameTable::NameTable(std::string path) : BareModule(std::move(path)) {
    add("[unknown Java code]", "");
}

Location NameTable::add(std::string name, std::string file) {
    auto it = numbers_.find(std::pair<std::string_view, std::string_view>(name, file));
    if (it == numbers_.end()) {
        if (bytes_ > kMaxNameTableBytes) {
            set_problem(fmt::format("further Java methods have no names: those so far take {}",
                                    format_size(kMaxNameTableBytes)));
            return unknown();
        }
        bytes_ += name.size() + file.size() + kBytesPerName;
        const SourceFrame& added = functions_.emplace_back(std::move(name), std::move(file));
        it = numbers_.try_emplace({added.function, added.file}, functions_.size() - 1).first;
    }
    return {this, FileOffset{uint64_t{it->second} << kLineBits}};
}

std::optional<Symbol> NameTable::function_at(FileOffset offset) {
    const uint64_t number = raw(offset) >> kLineBits;
    if (number >= functions_.size()) return std::nullopt;
    return Symbol{functions_[number].function, LinkAddress{number << kLineBits}, 1 << kLineBits};
}

std::vector<SourceFrame> NameTable::source_at(FileOffset offset) {
    const uint64_t number = raw(offset) >> kLineBits;
    if (number >= functions_.size() || functions_[number].file.empty()) return {};
    SourceFrame source = functions_[number];
    source.line = static_cast<uint16_t>(offset);
    return {source};
}

std::optional<Location> JavaNames::of_method(const MethodSymbols& method) {
    auto name = java_name_of(method);
    if (!name) return std::nullopt;
    const std::string package = method.holder.substr(0, method.holder.rfind('/') + 1);
    NameTable& table = is_of_the_jdk(method.holder) ? *jdk_ : *program_;
    return table.add(*std::move(name),
                     method.source_file.empty() ? "" : package + method.source_file);
}

Location JavaNames::of_stub(std::string_view name) {
    return jdk_->add(fmt::format("[{}]", name), "");
}

}  // namespace numatop::sym::hotspot
