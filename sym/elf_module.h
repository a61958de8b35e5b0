#pragma once

#include <memory>
#include <optional>
#include <string>

#include "sym/elf/image.h"
#include "sym/elf/symbol_table.h"
#include "sym/module.h"

namespace numatop::sym {

// An ELF image with its debug files. Every question can be put by link address too.
class ElfModule final : public Module {
public:
    // `path` is what the user is shown.
    ElfModule(ElfImage::Ptr image, std::string path);
    ~ElfModule() override;

    // A file that the user named.
    static Result<std::shared_ptr<ElfModule>> open(const std::string& path);

    const std::string& path() const override { return path_; }
    std::string build_id() override { return image_->build_id(); }
    std::optional<Symbol> function_at(FileOffset offset) override;
    std::vector<SourceFrame> source_at(FileOffset offset) override;
    std::optional<CodeBlock> code_around(FileOffset offset) override;
    std::string problem() const override;
    ElfModule* as_elf() override { return this; }

    std::optional<Symbol> function_at(LinkAddress address);
    std::optional<Symbol> variable_at(LinkAddress address);
    std::vector<SourceFrame> source_at(LinkAddress address);

    // The mapped file, whose segments turn file offsets into link addresses and back.
    const ElfImage::Ptr& image() const { return image_; }
    // The file that has the DWARF: the image itself or its debug file. Null where there is none.
    ElfImage::Ptr debug_image();
    // The file that dwz moved shared DWARF to. Null where there is none.
    ElfImage::Ptr alternate_debug_image();

    // What the tables take, and dropping them. They are read again when needed.
    size_t memory_bytes() const;
    void evict();

private:
    struct Tables;
    SymbolTable& symbols(SymbolTable::Kind kind);

    ElfImage::Ptr image_;
    std::string path_;
    std::unique_ptr<Tables> tables_;
};

}  // namespace numatop::sym
