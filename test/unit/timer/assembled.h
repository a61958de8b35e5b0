#pragma once

#include <fmt/format.h>

#include "sym/module.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop {

// One function, in which the label `pc` marks the sampled instruction.
class AssembledFunction : public sym::Module {
public:
    // `command` turns in.s into the bare code, in the file `out`.
    AssembledFunction(const std::string& command, const std::string& directives,
                      const std::string& source) {
        const test::Scratch scratch;
        scratch.write("in.s", fmt::format("{}\n.long pc - 9f\n9: {}\n", directives, source));
        const auto ran = test::run("cd " + scratch.path() + " && " + command);
        if (ran.status != 0) throw std::runtime_error(ran.err);
        const std::string output = scratch.read("out");
        ByteCursor in(bytes_of(output));
        pc = in.read<uint32_t>();
        bytes.assign(in.rest().begin(), in.rest().end());
    }

    const std::string& path() const override { return path_; }
    std::string build_id() override { return {}; }
    std::optional<sym::Symbol> function_at(FileOffset) override { return std::nullopt; }
    std::vector<sym::SourceFrame> source_at(FileOffset) override { return {}; }
    std::string problem() const override { return {}; }
    std::optional<sym::CodeBlock> code_around(FileOffset) override {
        ++reads;
        return sym::CodeBlock{FileOffset{0}, bytes};
    }

    uint32_t pc = 0;
    std::vector<std::byte> bytes;
    int reads = 0;

private:
    std::string path_;
};

}  // namespace numatop
