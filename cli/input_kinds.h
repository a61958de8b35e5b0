#pragma once

#include "cli/input.h"
#include "profile/run/code_details.h"

// What Input::open chooses between.
namespace numatop::cli {

Result<std::unique_ptr<Input>> open_live_input(const InputOptions& options, Purpose purpose);
Result<std::unique_ptr<Input>> open_file_input(const InputOptions& options, Purpose purpose);

Collection collection_for(const InputOptions& input, Purpose purpose);

using UseInterval = std::function<Status(Snapshot)>;
using EachInterval = std::function<Status(const UseInterval&)>;

Result<Snapshot> merged(const EachInterval& each_interval, const Input::SeeInterval& see,
                        bool wants_findings);

}  // namespace numatop::cli
