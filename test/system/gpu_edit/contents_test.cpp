#include <cstring>
#include <random>

#include "amd/gpu/edit/edit.h"
#include "amd/gpu/object/metadata_node.h"
#include "amd/gpu/object/parts.h"
#include "test/system/gpu_edit/workshop.h"

namespace numatop::test {
namespace {

using testing::AllOf;

TEST_F(Workshop, BuildsAContainerFromNothing) {
    const std::string binary("\0\1\2 binary", 10);
    scratch_.write("source", "kernel void k() {}");
    scratch_.write("ir", binary);
    for (const std::string kind : {"ELF32", "ELF64"}) {
        shell(
            "codeobj edit -o in.co --add-section .source=source --add-symbol .llvmir:one=ir "
            "--add-note AMD_tag:7=ir --set-target GFX90A:xnack+ --set-type exec --new " +
            kind);
        edit(
            "--add-section .source=source --add-symbol .llvmir:two=source --add-note other=source "
            "--add-section .blank=/dev/null");
        EXPECT_THAT(shell("llvm-readelf-19 -h out.co"),
                    AllOf(testing::HasSubstr(kind), testing::HasSubstr("EXEC"),
                          testing::HasSubstr("0x73F, gfx90a, xnack+, sramecc")));
        EXPECT_EQ(shell("codeobj extract out.co --section .source"), shell("cat source source"));
        EXPECT_EQ(shell("llvm-objcopy-19 --dump-section .llvmir=- out.co /dev/null"),
                  shell("cat ir source"));
        EXPECT_EQ(shell("codeobj extract out.co --symbol one"), binary);
        EXPECT_EQ(shell("codeobj extract out.co --symbol two"), scratch_.read("source"));
        EXPECT_EQ(shell("codeobj extract out.co --note AMD_tag:7"), binary);
        EXPECT_EQ(shell("codeobj extract out.co --note other"), scratch_.read("source"));
    }
    expect_refusal("--add-symbol .source:one=ir", "already has a symbol");
    expect_refusal("--add-note AMD_tag:7=ir", "already has the note");
    expect_refusal("--add-section .symtab=ir", "plain bytes");
    expect_refusal("--add-section .x=missing", "No such file");
    expect_refusal("--set-metadata a=b", "no metadata note");
    expect_refusal("--set-target gfx1100:xnack+", "cannot have");
    expect_refusal("--set-target gfx90a --set-flags 0x41", "mean gfx1100");
    expect_refusal("--new elf64", "either");
}

TEST_F(Workshop, AContainersTextIsCode) {
    scratch_.write("bytes", "abcd");
    shell(
        "codeobj edit --new elf64 -o in.co --add-symbol .text:k=bytes --add-symbol "
        ".rodata:c=bytes");
    edit("--add-symbol .text:l=bytes");
    EXPECT_THAT(shell("llvm-readelf-19 -S out.co"),
                AllOf(testing::ContainsRegex("\\.text [^\n]* AX "),
                      testing::ContainsRegex("\\.rodata [^\n]* A ")));
    EXPECT_EQ(shell("llvm-readelf-19 -s out.co | awk '/GLOBAL/ {print $8, $4, $2 + 0}'"),
              "k FUNC 0\nc OBJECT 0\nl FUNC 4\n");
    EXPECT_EQ(shell("codeobj extract out.co --symbol l"), "abcd");
}

TEST_F(Workshop, SetsMetadataAndTheTargetThatItNames) {
    compile("gfx90a");
    edit(
        "--set-metadata tag=007 --set-metadata count=-7 --kernel copy --set-metadata .tuned=true "
        "--set-target gfx942:xnack-");
    EXPECT_EQ(
        attempt("diff <(llvm-readelf-19 -n in.co) <(llvm-readelf-19 -n out.co) | "
                "grep '^>.*:' | grep -v NT_ | tr -d ' >'")
            .out,
        ".tuned:true\namdhsa.target:'amdgcn-amd-amdhsa--gfx942:xnack-'\ncount:-7\ntag:!str'007'\n");
    expect_refusal("--set-metadata amdhsa.kernels=0", "a list or a map");
    expect_refusal("--set-metadata .max_flat_workgroup_size=many", "is a count");
    expect_refusal("--set-metadata .name=same", "must agree");
    expect_refusal("--set-metadata .kernarg_segment_size=1", "must agree");
    expect_refusal("--add-section .rodata=/bin/sh", "no address may move");
}

TEST_F(Workshop, AnEmptySectionInsideTheFileHeaderIsRefused) {
    compile("gfx90a");
    std::string file = scratch_.read("in.co");
    Elf64_Ehdr header{};
    std::memcpy(&header, file.data(), sizeof header);
    // The last section becomes a loaded, empty one at offset 0.
    const Elf64_Shdr empty{.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC};
    std::memcpy(&file[header.e_shoff + (header.e_shnum - 1) * sizeof empty], &empty, sizeof empty);
    scratch_.write("in.co", file);
    expect_refusal("--set-metadata revision=B0", "overlaps another part");
}

TEST_F(Workshop, ANoteWithASymbolInItDoesNotMove) {
    assemble("gfx90a", "s_endpgm", ".section .note,\"a\",@note\n.globl notes\nnotes:");
    expect_refusal("--set-metadata revision=" + std::string(100, 'r'), "no address may move");
}

// What an object holds, as the reader sees it.
struct Contents {
    struct Needs {
        uint64_t vgprs, sgprs, lds;
        LinkAddress entry;
        bool operator==(const Needs&) const = default;
    };
    std::map<std::string, std::string> sections, notes, tags;
    std::map<std::string, LinkAddress> addresses;
    std::map<std::string, Needs> kernels;
    uint32_t flags = 0;
};

Contents contents_of(const gpu::CodeObject& object) {
    Contents contents{.flags = object.image->header().e_flags};
    for (const sym::Section& section : object.image->sections()) {
        const std::string name(section.name);
        if (section.type == SHT_NOTE || name.starts_with(".text.added")) continue;
        if (raw(section.address) != 0) contents.addresses[name] = section.address;
        if (name == ".symtab" || name.ends_with("strtab")) continue;
        std::string& bytes = contents.sections[name];
        bytes = text_of(object.image->read(section).value().bytes());
        if (raw(section.address) != 0 && section.type != SHT_NOBITS) {
            EXPECT_EQ(text_of(object.image->read(section.address, section.size).value().bytes()),
                      bytes);
        }
    }
    const auto symbols = gpu::read_symbols(object, &sym::SymbolEntry::is_defined_here).value();
    for (const auto& [name, entry] : symbols) contents.addresses[name] = entry.address;
    for (const sym::Note& note : object.image->notes()) {
        const std::string_view bytes = text_of(note.contents.bytes());
        if (note.type != gpu::kMetadataNote) {
            contents.notes[note.owner] = bytes;
            continue;
        }
        const sym::Segment& segment = *object.image->segment_of_type(PT_NOTE);
        EXPECT_TRUE(
            text_of(object.image->read(segment.address, segment.file_size)->bytes()).find(bytes) !=
            std::string::npos);
        gpu::MetadataNode top = gpu::MetadataNode::parse(bytes).value();
        for (const char* key : {"tag0", "tag1"}) {
            if (const auto* tag = top.find(key)) contents.tags[key] = tag->as_text().value();
        }
    }
    const gpu::Kernels kernels = gpu::read_kernels(object).value();
    for (const gpu::Kernel& kernel : kernels.all) {
        const gpu::KernelNeeds& needs = kernel.needs;
        contents.kernels[kernel.symbol] = {*needs.vgprs, *needs.sgprs, *needs.lds_bytes,
                                           *kernel.entry};
        const auto stored = object.image->read(*kernel.descriptor, gpu::kDescriptorBytes).value();
        const auto reserved =
            gpu::parse_kernel_descriptor(stored.bytes(), object.target.processor).needs;
        EXPECT_EQ(*reserved.vgprs, (*needs.vgprs + 7) / 8 * 8);
        EXPECT_GE(reserved.sgprs.value_or(UINT32_MAX), *needs.sgprs);
        EXPECT_EQ(reserved.lds_bytes, needs.lds_bytes);
        // The fields above are blanked, so that the rest of the descriptor is compared.
        char* descriptor =
            &contents.sections[".rodata"][*kernel.descriptor - contents.addresses[".rodata"]];
        std::fill_n(descriptor, 4, 0);
        std::fill_n(descriptor + 16, 8, 0);
        descriptor[48] = 0;
        descriptor[49] &= ~3;
    }
    return contents;
}

// Makes up an edit, and changes `model` as the edit should change the object.
gpu::Edits random_edits(std::mt19937& random, Contents& model) {
    const auto sometimes = [&] { return random() % 3 == 0; };
    const auto noise = [&](size_t most) {
        std::string bytes(random() % most, '\0');
        for (char& byte : bytes) byte = static_cast<char>(random());
        return bytes;
    };
    gpu::Edits edits{.kernels = {random() % 2 == 0 ? "copy" : "scale"}, .entry_stubs = sometimes()};
    Contents::Needs& needs = model.kernels.at(edits.kernels[0]);
    if (sometimes())
        needs.vgprs = std::max(needs.vgprs, edits.reserve.vgprs.emplace(random() % 257));
    if (sometimes())
        needs.sgprs = std::max(needs.sgprs, edits.reserve.sgprs.emplace(random() % 109));
    if (sometimes())
        needs.lds = std::max(needs.lds, edits.reserve.lds_bytes.emplace(random() % 65537));
    if (sometimes()) {
        const std::string key = fmt::format("tag{}", random() % 2);
        edits.metadata.emplace_back(key, model.tags[key] = std::string(random() % 300, 'r'));
    }
    while (sometimes()) {
        const std::string section = std::array{".one", ".two", ".comment", ".rodata"}[random() % 4];
        const std::string symbol = sometimes() ? fmt::format("symbol{}", random()) : "";
        if (!symbol.empty()) {
            const auto start = model.addresses.find(section);
            model.addresses[symbol] =
                (start == model.addresses.end() ? LinkAddress{} : start->second) +
                model.sections[section].size();
        }
        edits.additions.push_back({section, symbol, noise(section == ".rodata" ? 300 : 3000)});
        model.sections[section] += edits.additions.back().bytes;
    }
    if (sometimes()) {
        const std::string owner = fmt::format("owner{}", random());
        edits.notes.push_back({owner, 1, model.notes[owner] = noise(100)});
    }
    if (sometimes()) {
        // The function starts with an s_waitcnt of one word, and then with our s_nop.
        const std::string nop = {static_cast<char>(random() % 8), 0, '\x80', '\xbf'};
        edits.patches.push_back({model.addresses.at("helper"), nop});
        model.sections[".text"].replace(model.addresses["helper"] - model.addresses[".text"], 4,
                                        nop);
    }
    if (sometimes()) edits.flags = model.flags ^= 1 << 16;
    return edits;
}

TEST_F(Workshop, AnySequenceOfEditsReadsBackAndChangesNothingElse) {
    const auto open = [](const std::string& bytes) {
        return gpu::CodeObject::of(sym::ElfImage::from_bytes(bytes, "object").value()).value();
    };
    std::mt19937 random(1);
    for (const char* target : {"gfx90a", "gfx942", "gfx1100"}) {
        compile(target);
        for (int sequence = 0; sequence < 12; ++sequence) {
            std::string bytes = scratch_.read("in.co");
            Contents model = contents_of(open(bytes));
            for (int step = 0; step < 6; ++step) {
                SCOPED_TRACE(fmt::format("{}, sequence {}, step {}", target, sequence, step));
                const gpu::Edits edits = random_edits(random, model);
                const auto edited = gpu::edit_code_object(open(bytes), edits);
                ASSERT_TRUE(edited) << edited.error().message;
                bytes = edited->bytes;
                const Contents read = contents_of(open(bytes));
                if (edits.entry_stubs) {
                    const std::string stub = edits.kernels[0] + ".stub";
                    model.kernels[edits.kernels[0]].entry =
                        model.addresses.emplace(stub, read.addresses.at(stub)).first->second;
                }
                ASSERT_TRUE(read.sections == model.sections);
                ASSERT_TRUE(read.kernels == model.kernels);
                ASSERT_EQ(read.addresses, model.addresses);
                ASSERT_EQ(std::tie(read.notes, read.tags, read.flags),
                          std::tie(model.notes, model.tags, model.flags));
            }
            scratch_.write(fmt::format("{}-{}.out", target, sequence), bytes);
        }
    }
    shell("llvm-readelf-19 --all *.out");
}

}  // namespace
}  // namespace numatop::test
