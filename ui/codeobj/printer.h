#pragma once

#include "amd/gpu/object/container.h"
#include "ui/export/json_writer.h"

// What `codeobj list`, `kernels` and `disasm` print for one code object.
namespace numatop::ui {

// An object that was read, and its place among those of its file or process.
struct NumberedObject {
    size_t index = 0;
    const gpu::Found& found;

    const gpu::CodeObject& object() const { return *found.object; }
};

void print_heading(TextSink& out, const NumberedObject& numbered);
void write_heading(JsonWriter& json, const NumberedObject& numbered);

// Sections, symbols and notes.
Status print_contents(TextSink& out, const gpu::CodeObject& object);
Status write_contents(JsonWriter& json, const gpu::CodeObject& object);

void print_kernels(TextSink& out, const std::vector<gpu::Kernel>& kernels);
void write_kernels(JsonWriter& json, const std::vector<gpu::Kernel>& kernels);

struct DisassemblyChoice {
    std::string function;             // empty for all
    std::optional<uint64_t> address;  // a GPU address for an object in a process
    size_t context = 8;               // instructions on either side of `address`
};

// False if the object has no such function or address; it then prints nothing.
Result<bool> print_disassembly(TextSink& out, const NumberedObject& numbered,
                               const DisassemblyChoice& choice);

}  // namespace numatop::ui
