#include "profile/run/field_details.h"

#include "profile/snapshot/fields.h"
#include "sym/elf_module.h"

namespace numatop {
namespace {

void name_leaves(const ModuleDirectory& modules, std::vector<FrameId> leaves, Code& code,
                 const std::function<void()>& meanwhile) {
    if (leaves.empty()) return;
    // In this order each function is analysed once.
    std::ranges::sort(leaves, {}, [&](FrameId id) { return std::pair(code[id].function, id); });
    FieldInterner fields(code);
    absl::flat_hash_map<std::shared_ptr<const sym::TypeLayout>, TypeId> types;
    std::optional<ModuleId> current;
    sym::ElfModule* elf = nullptr;
    for (const FrameId leaf : leaves) {
        Frame& frame = code.frames[raw(leaf)];
        if (const ModuleId id = code[frame.function].module; std::exchange(current, id) != id) {
            sym::Module* module = modules.find(code[id]);
            elf = module != nullptr ? module->as_elf() : nullptr;
        }
        if (elf == nullptr || frame.field != kNoField) continue;
        if (auto field = elf->field_at(frame.offset)) {
            const auto [type, is_new] = types.try_emplace(field->type);
            if (is_new) type->second = fields.add(*field->type);
            frame.field =
                fields.add({type->second, std::move(field->path), field->offset, field->size});
        }
        meanwhile();
    }
}

}  // namespace

void add_fields(const ModuleDirectory& modules, std::span<const Process> processes, Code& code,
                const std::function<void()>& meanwhile) {
    std::vector<FrameId> leaves;
    std::vector<bool> is_listed(code.frames.size());
    for (const Process& process : processes) {
        for (const Tally& tally : process.tallies) {
            if (tally.key.mode != Mode::user || !blames_instruction(tally.key)) continue;
            const FrameId leaf = code.frames_of(tally.key.stack).front();
            if (!is_listed[raw(leaf)]) leaves.push_back(leaf);
            is_listed[raw(leaf)] = true;
        }
    }
    name_leaves(modules, std::move(leaves), code, meanwhile);
}

void add_contended_fields(const ModuleDirectory& modules, std::span<const Process> processes,
                          Code& code) {
    // Reading a module's DWARF is not worth a stray sample.
    constexpr uint64_t kFewestSamples = 5;
    std::vector<FrameId> leaves;
    for (const Process& process : processes) {
        for (const SharedLine& line : process.shared_lines) {
            for (const SharedLine::Writer& writer : line.writers) {
                if (writer.samples >= kFewestSamples)
                    leaves.push_back(code.frames_of(writer.stack).front());
            }
        }
    }
    name_leaves(modules, std::move(leaves), code, [] {});
}

}  // namespace numatop
