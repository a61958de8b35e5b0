#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "common/base/ids.h"
#include "sym/location.h"
#include "sym/type_layout.h"

namespace numatop {

// Indexes into the tables of one snapshot's Code.
enum class ModuleId : uint32_t {};
enum class FunctionId : uint32_t {};
enum class FrameId : uint32_t {};
enum class StackId : uint32_t {};
enum class TypeId : uint32_t {};
enum class FieldId : uint32_t {};
constexpr FieldId kNoField{UINT32_MAX};

struct CodeModule {
    std::string path;
    std::string build_id;  // raw bytes
    bool operator==(const CodeModule&) const = default;
};

struct Function {
    std::string name;  // "file+0xOFFSET" where it has none
    ModuleId module{};
    bool named = true;
    bool operator==(const Function&) const = default;
};

// The part of a type that an instruction accesses.
struct DataField {
    TypeId type{};
    std::string path;               // "next", "slots[].key"; empty where the type has no members
    uint64_t offset = 0, size = 0;  // in an array, those of the first element
    bool operator==(const DataField&) const = default;
};

struct Frame {
    FunctionId function{};
    FileOffset offset{};  // in the function's module; for a live kernel, in the function
    std::vector<sym::SourceFrame> source;  // innermost first; empty where unknown or not asked for
    FieldId field = kNoField;              // see field_of()
    bool operator==(const Frame&) const = default;
};

enum class StackEnd : uint8_t {
    leaf_only,  // call chains were not collected
    cut,
    whole,
    other,
};

struct Stack {
    uint32_t first = 0, count = 0;  // in Code::stack_frames; count is at least 1
    StackEnd end = StackEnd::leaf_only;
    bool operator==(const Stack&) const = default;
};

struct Listing {
    FunctionId function{};
    std::vector<sym::ListingLine> lines;
    std::string problem;  // why lines are missing, some or all
    bool operator==(const Listing&) const = default;
};

// The named code that a snapshot refers to.
struct Code {
    std::vector<CodeModule> modules;
    std::vector<Function> functions;  // unique by module and name
    std::vector<Frame> frames;
    std::vector<Stack> stacks;
    std::vector<FrameId> stack_frames;
    std::vector<Listing> listings;
    std::vector<sym::TypeLayout> types;
    std::vector<DataField> fields;

    const CodeModule& operator[](ModuleId id) const { return modules[raw(id)]; }
    const Function& operator[](FunctionId id) const { return functions[raw(id)]; }
    const Frame& operator[](FrameId id) const { return frames[raw(id)]; }
    const Stack& operator[](StackId id) const { return stacks[raw(id)]; }
    const sym::TypeLayout& operator[](TypeId id) const { return types[raw(id)]; }
    const DataField& operator[](FieldId id) const { return fields[raw(id)]; }

    // Innermost first. In an access sample that is the load or store itself, where it is known.
    std::span<const FrameId> frames_of(StackId id) const {
        return std::span(stack_frames).subspan((*this)[id].first, (*this)[id].count);
    }
    FunctionId leaf_function(StackId id) const { return (*this)[frames_of(id).front()].function; }

    bool operator==(const Code&) const = default;
};

}  // namespace numatop
