#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <string>
#include <vector>

#include "common/base/row_index.h"
#include "profile/engine/stack_table.h"
#include "profile/snapshot/process.h"

namespace numatop {

// The modules behind the names in snapshots, for details that are asked for later.
class ModuleDirectory {
public:
    void add(const CodeModule& name, sym::Module& module);
    void clear() { modules_.clear(); }

    // Why names are missing, each reason once.
    std::vector<std::string> problems(const Code& code) const;

    // To the frames of one process or, without one, to all.
    void add_source_lines(Code& code, const Process* process,
                          const std::function<void()>& after_each) const;
    void add_listing(Code& code, FunctionId function) const;
    // Null where it is not known.
    sym::Module* find(const CodeModule& name) const;

private:
    // Null where two files share a path and have no build id to tell them apart.
    absl::flat_hash_map<std::pair<std::string, std::string>, std::shared_ptr<sym::Module>> modules_;
};

// Names the stacks that go into one snapshot.
class CodeBuilder {
public:
    CodeBuilder(StackTable& stacks, ModuleDirectory& directory, Code& code, bool is_live);

    void expect_every_stack();

    // From the table's id to the snapshot's.
    StackId add(StackId stack);

private:
    FrameId add(FrameId frame);
    ModuleId add(sym::Module* module);

    StackTable& stacks_;
    ModuleDirectory& directory_;
    Code& code_;
    bool is_live_;
    // One more than the snapshot's id, by the table's; 0 until added.
    std::vector<uint32_t> added_stacks_, added_frames_;
    absl::flat_hash_map<sym::Module*, ModuleId> added_modules_;
    absl::flat_hash_map<std::pair<std::string, std::string>, ModuleId> modules_by_name_;
    RowIndex added_functions_;
};

}  // namespace numatop
