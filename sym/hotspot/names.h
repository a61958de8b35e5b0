#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>

#include "sym/store/bare_module.h"

namespace numatop::sym::hotspot {

// A method as class files spell it: "java/util/HashMap", "get", "(Ljava/lang/Object;)I".
struct MethodSymbols {
    std::string holder, name, signature, source_file;
};

// "java.util.HashMap.get(Object)". Nothing where the signature is not one.
std::optional<std::string> java_name_of(const MethodSymbols& method);

// Functions that have a name and lines, but no lasting address. An offset is a function's number
// and a line, so a method ranks as one however often it is compiled or inlined.
class NameTable final : public BareModule {
public:
    explicit NameTable(std::string path);

    // At line 0. Past the table's limit, it is `unknown()`.
    Location add(std::string name, std::string file);
    Location unknown() { return {this, FileOffset{}}; }
    static Location at_line(Location function, uint16_t line) {
        return {function.module, function.offset + line};
    }

    std::optional<Symbol> function_at(FileOffset offset) override;
    std::vector<SourceFrame> source_at(FileOffset offset) override;

private:
    std::deque<SourceFrame> functions_;
    absl::flat_hash_map<std::pair<std::string_view, std::string_view>, uint32_t> numbers_;
    size_t bytes_ = 0;
};

// Shared by every JVM. The JDK's own code is apart, so that findings can look past it, as they do
// past the C library.
class JavaNames {
public:
    std::optional<Location> of_method(const MethodSymbols& method);
    Location of_stub(std::string_view name);
    Location unknown() { return jdk_->unknown(); }
    bool is_full() const { return !program_->problem().empty() || !jdk_->problem().empty(); }

private:
    std::shared_ptr<NameTable> program_ = std::make_shared<NameTable>("Java"),
                               jdk_ = std::make_shared<NameTable>("[JDK]");
};

}  // namespace numatop::sym::hotspot
