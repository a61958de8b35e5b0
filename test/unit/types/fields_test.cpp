#include <absl/strings/str_split.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "sym/elf_module.h"
#include "sym/listing.h"
#include "test/unit/sym/built_programs.h"

namespace numatop::sym {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::IsSupersetOf;
using Names = std::set<std::string>;

class Fields : public BuildsPrograms {
protected:
    // `commands` make the file "built" of $SOURCE. It is never run, so it may lack definitions.
    void build(const std::string& source, const std::string& commands) {
        source_ = std::filesystem::absolute("test/unit/types/programs/" + source);
        shell(fmt::format("SOURCE='{}'; LINK='-Wl,--unresolved-symbols=ignore-all -o built'; {}",
                          source_, commands));
        module_ = ElfModule::open(scratch / "built").value();
    }

    std::vector<FileOffset> instructions_of(const std::string& function) {
        const auto start = module_->image()->file_offset_of(address_in("built", function));
        const auto lines = list_function(*module_, start.value());
        std::vector<FileOffset> offsets;
        for (const ListingLine& line : lines.value()) {
            if (line.kind == ListingLine::Kind::instruction) offsets.push_back(line.offset);
        }
        return offsets;
    }

    Names fields_in(const std::string& function) {
        Names names;
        for (const FileOffset offset : instructions_of(function)) {
            const auto field = module_->field_at(offset);
            if (field)
                names.insert(field->type->name + (field->path.empty() ? "" : "." + field->path));
        }
        return names;
    }

    Names variables_in(const std::string& function) {
        Names names;
        for (const FileOffset offset : instructions_of(function)) {
            if (const auto base = module_->base_variable_at(offset)) {
                names.insert(fmt::format("{} to {}", base->name, base->pointee));
            }
        }
        return names;
    }

    Names slots() {
        Names names;
        for (const PointerSlot& slot : module_->pointer_slots()) {
            const Symbol variable = module_->variable_at(slot.address).value();
            names.insert(fmt::format("{} at {} to {}", slot.name, slot.address - variable.start,
                                     slot.pointee));
        }
        return names;
    }

    // Checks the "expect" comments of the source. Scalars and the library's types are not listed.
    void expect_as_commented(const Names& may_lack = {}) {
        std::ifstream source(source_);
        size_t checked = 0;
        for (std::string line; std::getline(source, line);) {
            const size_t start = line.find(" expect ");
            if (start == std::string::npos) continue;
            const std::pair<std::string, std::string> parts = absl::StrSplit(
                line.substr(start + 8, line.find("*/") - start - 8), absl::MaxSplits(':', 1));
            Names expected, found = fields_in(parts.first);
            for (const absl::string_view name :
                 absl::StrSplit(parts.second, ';', absl::SkipWhitespace())) {
                expected.emplace(absl::StripAsciiWhitespace(name));
            }
            std::erase_if(found, [](const std::string& name) {
                return name.find('.') == std::string::npos ||
                       name.find("std::") != std::string::npos || name.starts_with("alloc::") ||
                       name.starts_with("{...}");
            });
            if (may_lack.contains(parts.first)) {
                EXPECT_THAT(expected, IsSupersetOf(found)) << parts.first;
            } else {
                EXPECT_EQ(found, expected) << parts.first;
            }
            ++checked;
        }
        EXPECT_GE(checked, 3U);
    }

    std::string source_;
    std::shared_ptr<ElfModule> module_;
};

class FieldsOfC : public Fields, public testing::WithParamInterface<const char*> {};

TEST_P(FieldsOfC, are_those_of_the_source_and_casts_have_none) {
    const std::string compiler = GetParam();
    SKIP_WITHOUT_PROGRAM(compiler.substr(0, compiler.find(' ')));
    build("plain.c", compiler + " -c $SOURCE -o plain.o; " + compiler + " plain.o $LINK");
    // Unoptimized code has no record of its calls.
    const bool is_plain = compiler.find("-O0") != std::string::npos;
    expect_as_commented(is_plain ? Names{"returned"} : Names{});
    if (is_plain) return;
    EXPECT_THAT(fields_in("cast_of_bytes"), IsEmpty());
    EXPECT_THAT(fields_in("through_union"),
                ElementsAre("struct entry *", "struct entry.key", "union buckets.entries|counts"));
    EXPECT_THAT(fields_in("sweep"), ElementsAre("double"));
}

TEST_F(Fields, of_arm64_code_are_those_of_the_source) {
    SKIP_WITHOUT_PROGRAM("clang-19");
    build("plain.c",
          "clang-19 --target=aarch64-linux-gnu -fuse-ld=lld -ffreestanding -nostdlib -O2 -g "
          "$SOURCE $LINK");
    expect_as_commented();
}

INSTANTIATE_TEST_SUITE_P(Builds, FieldsOfC,
                         testing::Values("gcc -O2 -g", "gcc -O3 -gdwarf-4 -fno-pie -no-pie",
                                         "gcc -O0 -g", "gcc -O2 -g -gsplit-dwarf",
                                         "gcc -O2 -gdwarf-4 -gsplit-dwarf",
                                         "gcc -O2 -g -gz -fno-omit-frame-pointer",
                                         "clang-19 -O2 -g", "clang-19 -O2 -g -gsplit-dwarf"));

TEST_F(Fields, survive_link_time_optimization_and_dwz) {
    SKIP_WITHOUT_PROGRAM("dwz");
    build("plain.c",
          "gcc -O2 -g -flto -rdynamic $SOURCE $LINK; cp built twin; dwz -m shared built twin");
    expect_as_commented();
}

TEST_F(Fields, are_absent_without_types) {
    build("plain.c", "gcc -O2 -g1 $SOURCE $LINK");
    EXPECT_THAT(fields_in("chase"), IsEmpty());
    EXPECT_THAT(slots(), IsEmpty());
}

TEST_F(Fields, lie_where_gdb_has_them) {
    SKIP_WITHOUT_PROGRAM("gdb");
    build("plain.c", "gcc -O2 -g $SOURCE $LINK");
    std::string questions, expected;
    for (const char* function : {"through_loads", "indexed", "flexible", "inlined"}) {
        for (const FileOffset offset : instructions_of(function)) {
            const auto field = module_->field_at(offset);
            if (!field || field->path.empty()) continue;
            const auto ask = [&](std::string path, uint64_t at, uint64_t size) {
                if (const size_t index = path.find("[]"); index != std::string::npos)
                    path.insert(index + 1, "0");
                questions += fmt::format(
                    R"( -ex 'printf "%d %d\n", &(({0}*)0)->{1}, sizeof((({0}*)0)->{1})')",
                    field->type->name, path);
                expected += fmt::format("{} {}\n", at, size);
            };
            ask(field->path, field->offset, field->size);
            for (const TypeLayout::Member& member : field->type->members)
                ask(member.name, member.offset, member.size);
        }
    }
    ASSERT_NE(expected, "");
    EXPECT_EQ(shell("gdb -nx -batch built" + questions), expected);
}

TEST_F(Fields, pointers_of_c_are_named) {
    build("plain.c", "gcc -O2 -g $SOURCE $LINK");
    EXPECT_THAT(slots(), ElementsAre("rows[0] at 0 to double", "rows[1] at 8 to double",
                                     "state.cells at 16 to double", "state.points at 8 to point"));
    EXPECT_THAT(variables_in("sweep"), ElementsAre("values to double"));
    EXPECT_THAT(variables_in("sweep_global"), Contains("state.cells to double"));
    EXPECT_THAT(variables_in("sweep_member"), Contains("table->buckets[] to struct entry *"));
}

class FieldsOfClasses : public FieldsOfC {};

TEST_P(FieldsOfClasses, are_found_through_bases_wrappers_and_other_units) {
    SKIP_WITHOUT_PROGRAM(GetParam());
    build("classes.cc",
          fmt::format("C='{} -std=c++20 -O2 -g'; $C -DOTHER_UNIT -c $SOURCE -o other.o; "
                      "$C $SOURCE other.o $LINK",
                      GetParam()));
    expect_as_commented();
    EXPECT_THAT(slots(), ElementsAre("cloud at 0 to struct sim::Point"));
    EXPECT_THAT(variables_in("sweep_global"), Contains("cloud to struct sim::Point"));
}

INSTANTIATE_TEST_SUITE_P(Builds, FieldsOfClasses, testing::Values("g++", "clang++-19"));

TEST_F(Fields, of_fortran_are_found_through_descriptors_and_openmp) {
    SKIP_WITHOUT_PROGRAM("gfortran");
    build("mesh.f90", "gfortran -O2 -g -fopenmp $SOURCE $LINK");
    expect_as_commented();
    EXPECT_THAT(slots(), ElementsAre("mesh::cells at 0 to mesh::cell"));
    EXPECT_THAT(variables_in("allocatable"), Contains("mesh::cells to mesh::cell"));
}

TEST_F(Fields, of_rust_are_found_through_vectors_slices_and_boxes) {
    SKIP_WITHOUT_PROGRAM("rustc");
    build("nodes.rs", "rustc -O -g --crate-type cdylib -C panic=abort $SOURCE -o built");
    expect_as_commented();
    EXPECT_THAT(fields_in("sliced"), Contains("u32"));
    EXPECT_THAT(slots(), Contains(testing::MatchesRegex("nodes::CLOUD at [0-9]+ to nodes::Point")));
}

}  // namespace
}  // namespace numatop::sym
