#pragma once

#include "sym/module.h"

namespace numatop::sym {

// A module with no bytes to read. As it is, it stands for a file that could not be found.
class BareModule : public Module {
public:
    explicit BareModule(std::string path, std::string build_id = {}, std::string problem = {})
        : path_(std::move(path)), build_id_(std::move(build_id)), problem_(std::move(problem)) {}

    const std::string& path() const override { return path_; }
    std::string build_id() override { return build_id_; }
    std::optional<Symbol> function_at(FileOffset /*offset*/) override { return std::nullopt; }
    std::vector<SourceFrame> source_at(FileOffset /*offset*/) override { return {}; }
    std::optional<CodeBlock> code_around(FileOffset /*offset*/) override { return std::nullopt; }
    std::string problem() const override { return problem_; }

protected:
    void set_problem(std::string problem) { problem_ = std::move(problem); }

private:
    std::string path_, build_id_, problem_;
};

}  // namespace numatop::sym
