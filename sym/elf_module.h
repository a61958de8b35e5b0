#pragma once

#include <memory>
#include <optional>
#include <string>

#include "sym/data_names.h"
#include "sym/elf/debug_files.h"
#include "sym/elf/image.h"
#include "sym/elf/symbol_table.h"
#include "sym/module.h"
#include "sym/unwind/rule.h"

namespace numatop::sym {

// An ELF image with its debug files. Every question can be put by link address too.
class ElfModule final : public Module {
public:
    // `path` is what the user is shown, and where debug links start from.
    ElfModule(ElfImage::Ptr image, std::string path,
              std::unique_ptr<DebugPlaces> places = std::make_unique<DebugPlaces>());
    ~ElfModule() override;

    // A file that the user named.
    static Result<std::shared_ptr<ElfModule>> open(const std::string& path);

    const std::string& path() const override { return path_; }
    std::string build_id() override { return build_id_; }
    std::optional<Symbol> function_at(FileOffset offset) override;
    std::vector<SourceFrame> source_at(FileOffset offset) override;
    std::optional<CodeBlock> code_around(FileOffset offset) override;
    std::optional<FileOffset> unnamed_function_start(FileOffset offset) override;
    UnwindRule unwind_rule_at(FileOffset offset, bool is_exact,
                              const UnwindRegisters& registers) override;
    size_t read_code(FileOffset offset, std::span<std::byte> into) override;
    std::string problem() const override;
    ElfModule* as_elf() override { return this; }

    std::optional<Symbol> function_at(LinkAddress address);
    std::optional<Symbol> variable_at(LinkAddress address);
    std::vector<SourceFrame> source_at(LinkAddress address);

    // Of the instruction at `offset`, which must access memory. Nothing where DWARF leaves doubt.
    // Questions about one function are cheapest together.
    std::optional<AccessedField> field_at(FileOffset offset);
    std::optional<BaseVariable> base_variable_at(FileOffset offset);
    // By address. The first call reads all of the DWARF, up to a limit.
    std::vector<PointerSlot> pointer_slots();

    // The mapped file, whose segments turn file offsets into link addresses and back.
    const ElfImage::Ptr& image() const { return image_; }
    // The file that has the DWARF: the image itself or its debug file. Null where there is none.
    ElfImage::Ptr debug_image();
    // The file that dwz moved shared DWARF to. Null where there is none.
    ElfImage::Ptr alternate_debug_image();

    size_t memory_bytes() const override;
    void evict() override;

private:
    struct Tables;
    Tables& tables();
    const ElfImage::Ptr& separate_debug_file();
    SymbolTable& symbols(SymbolTable::Kind kind);
    std::optional<Symbol> stub_at(LinkAddress address);
    std::optional<Symbol> vdso_body_at(LinkAddress address);
    std::optional<Range<LinkAddress>> unwind_entry_at(LinkAddress address);
    std::optional<UnwindRule> tabled_rule_at(LinkAddress address, const UnwindRegisters& registers);
    std::optional<UnwindRule> inferred_rule_at(FileOffset offset, bool is_exact,
                                               const FrameAnalysis& analysis);

    ElfImage::Ptr image_;
    std::string path_, build_id_;
    std::unique_ptr<DebugPlaces> places_;
    std::unique_ptr<Tables> tables_;
};

}  // namespace numatop::sym
